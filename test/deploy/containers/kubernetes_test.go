//go:build containers && linux

package containers

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/test/internal/harness"
)

const (
	helmVersion, kubernetesVersion, etcdVersion, validatorVersion = "4.2.0", "1.34.3", "3.4.16", "1.37.0"

	namespace = "shop"
	apiPort   = "6443"
	apiURL    = "https://" + hostAddress + ":" + apiPort
	core      = "/api/v1/namespaces/" + namespace
)

// tool returns the path of helm, kube-apiserver, etcd or kubernetes-validate. They are installed once per machine, which
// must happen outside the sandbox.
func tool(t *testing.T, name string) string {
	dir, err := harness.Cached(fmt.Sprint("kubernetes-", kubernetesVersion, "-", helmVersion, "-", etcdVersion, "-", validatorVersion), func(dir string) error {
		install := harness.Command(context.Background(), "sh", "-ec", fmt.Sprintf(`
			micromamba create --yes --quiet --prefix ./conda --override-channels --channel conda-forge kubernetes-helm=%s kubernetes-server=%s etcd=%s
			python3 -m venv python
			python/bin/pip install --quiet kubernetes-validate==%s`, helmVersion, kubernetesVersion, etcdVersion, validatorVersion))
		install.Dir = dir
		if printed, err := install.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, printed)
		}
		return nil
	})
	require.NoError(t, err, "installing Kubernetes' tools needs micromamba and python3-venv")
	if name == "kubernetes-validate" {
		return filepath.Join(dir, "python", "bin", name)
	}
	return filepath.Join(dir, "conda", "bin", name)
}

// kubernetes is a real API server in the sandbox. It has no controllers and no nodes, so the test runs the pods.
type kubernetes struct {
	*engine
	state, token string
	image        *image
	// claims are the directories of the persistent volumes, by pod.
	claims map[string]string
}

// unverified is for what Kubernetes' own probes do, and for the test's API server.
var unverified = &http.Client{Timeout: patience, Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}

func (e *engine) startKubernetes() *kubernetes {
	k := &kubernetes{engine: e, token: rand.Text(), image: e.build(""), claims: map[string]string{}}
	k.state = e.files(map[string]string{
		"tokens.csv": k.token + ",admin,admin,system:masters\n",
		"kubeconfig": fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "test",
			"clusters": [{"name": "test", "cluster": {"server": %q, "certificate-authority": "apiserver.crt"}}],
			"users": [{"name": "test", "user": {"token": %q}}],
			"contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}`, apiURL, k.token),
	})
	e.host("openssl", "genrsa", "-out", k.state+"/accounts.pem", "2048")
	k.serve("etcd", "--data-dir=etcd")
	k.serve("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--cert-dir=.", "--bind-address="+hostAddress, "--advertise-address="+hostAddress,
		"--secure-port="+apiPort, "--service-cluster-ip-range=10.10.0.0/24", "--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
		"--service-account-key-file=accounts.pem", "--service-account-signing-key-file=accounts.pem", "--service-account-issuer="+apiURL,
		"--disable-admission-plugins=ServiceAccount")
	require.EventuallyWithT(e.t, func(t *assert.CollectT) {
		_, err := k.request(http.MethodGet, "/readyz", nil)
		require.NoError(t, err)
	}, patience, 200*time.Millisecond)
	k.create("/api/v1/namespaces", object{"metadata": object{"name": namespace, "labels": object{"pod-security.kubernetes.io/enforce": "restricted"}}})
	authority, err := os.ReadFile(k.state + "/apiserver.crt")
	require.NoError(e.t, err)
	k.create(core+"/configmaps", object{"metadata": object{"name": "kube-root-ca.crt"}, "data": object{"ca.crt": string(authority)}})
	return k
}

func (k *kubernetes) serve(name string, arguments ...string) {
	cmd := harness.Command(context.Background(), tool(k.t, name), arguments...)
	var log bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr = k.state, &log, &log
	require.NoError(k.t, cmd.Start())
	k.t.Cleanup(func() {
		_ = cmd.Process.Kill() // It may have ended.
		if _ = cmd.Wait(); cmd.ProcessState.Exited() {
			k.t.Errorf("%s has ended by itself:\n%s", name, &log)
		}
	})
}

type object = map[string]any

func (k *kubernetes) request(method, path string, body any) ([]byte, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(k.t.Context(), method, apiURL+path, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + k.token}, "Content-Type": {"application/json"}}
	return fetch(unverified, request)
}

// fetch returns the body of a successful response.
func fetch(client *http.Client, request *http.Request) ([]byte, error) {
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s: %s: %s", request.URL, response.Status, data)
	}
	return data, err
}

func (k *kubernetes) create(path string, body any) []byte {
	k.t.Helper()
	data, err := k.request(http.MethodPost, path, body)
	require.NoError(k.t, err)
	return data
}

func (k *kubernetes) get(path string, into any) {
	k.t.Helper()
	data, err := k.request(http.MethodGet, path, nil)
	require.NoError(k.t, err)
	require.NoError(k.t, json.Unmarshal(data, into))
}

func (k *kubernetes) secret(name string) map[string][]byte {
	var stored struct{ Data map[string][]byte }
	k.get(core+"/secrets/"+name, &stored)
	return stored.Data
}

// helmCommand returns the command line of helm for this server.
func (k *kubernetes) helmCommand(arguments ...string) []string {
	return append([]string{"env", "HOME=" + k.state, tool(k.t, "helm"), "--kubeconfig", k.state + "/kubeconfig", "--namespace", namespace}, arguments...)
}
