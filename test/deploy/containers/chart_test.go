//go:build containers && linux

package containers

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/ikada-io/ikada/test/internal/harness"
)

const (
	chart     = checkout + "/deploy/helm/ikada"
	someImage = "--set=image.repository=registry.example.com/ikada,image.tag=v1"
	bootstrap = "ikada." + namespace + ".svc.cluster.local"

	fullValues = `
racks: {enabled: true}
serviceMonitor: {enabled: true, labels: {release: monitoring}}
config: {num.partitions: 2, log.retention.bytes: 10000000000}
env: [{name: IKADA_LOG_RETENTION_HOURS, value: "48"}]
storage: {size: 10Gi, className: fast}
podLabels: {team: data}
podAnnotations: {example.com/owner: data}
nodeSelector: {pool: brokers}
tolerations: [{key: brokers, operator: Exists, effect: NoSchedule}]
auth:
  users:
    - name: shop
      acls:
        - {topic: orders, operations: [read, write, create]}
        - {group: read, prefixed: true, operations: [read]}
    - name: billing
      existingSecret: billing-login
      acls: [{topic: "*", operations: [read]}, {transactionalId: bills, operations: [write]}]
    - name: intern
      acls: [{topic: orders, operations: [describe-configs]}]
`
	changedUsers = `
auth:
  users:
    - name: shop
      acls:
        - {topic: orders, operations: [read, write]}
        - {group: read, prefixed: true, operations: [read]}
    - name: billing
      existingSecret: billing-login
      acls: [{topic: "*", operations: [read]}, {topic: salaries, deny: true, operations: [all]}]
    - {name: intern, removed: true}
`
)

// runHelm runs a command of helm that needs no cluster.
func runHelm(t *testing.T, values string, arguments ...string) (string, error) {
	cmd := harness.Command(t.Context(), tool(t, "helm"), append(arguments, chart, "--values", "-")...)
	cmd.Env = append(cmd.Env, "HOME="+t.TempDir(), "KUBECONFIG="+os.DevNull)
	return output(cmd, values)
}

func TestManifestsAreValidForTheOldestKubernetes(t *testing.T) {
	t.Parallel()
	files := []string{checkout + "/deploy/kubernetes.yaml"}
	for _, values := range []string{"{}", fullValues, `{
		replicas: 1, tls: {enabled: false}, auth: {enabled: false}, oneBrokerPerNode: false, podDisruptionBudget: {enabled: false},
		image: {pullSecrets: [registry]}, priorityClassName: high, resources: {limits: {memory: 2Gi}}}`,
		`{clusterSecret: {existingSecret: a}, tls: {existingSecret: b}, auth: {admin: {existingSecret: c}, users: [{name: old, removed: true}]}}`,
	} {
		printed, err := runHelm(t, values, "lint", "--strict", someImage)
		require.NoError(t, err, printed)
		printed, err = runHelm(t, values, "template", "orders", "--kube-version=1.28.0", someImage)
		require.NoError(t, err, printed)
		require.Equal(t, strings.Contains(values, "existingSecret: a"), !strings.Contains(printed, "kind: Secret"), "the chart makes only the Secrets that it lacks")
		files = append(files, t.TempDir()+"/rendered.yaml")
		require.NoError(t, os.WriteFile(files[len(files)-1], []byte(printed), 0o600))
	}
	validate := func(files ...string) (string, error) {
		return output(harness.Command(t.Context(), tool(t, "kubernetes-validate"), append([]string{"--strict", "--quiet", "-k", "1.28"}, files...)...), "")
	}
	printed, err := validate(files...)
	require.NoError(t, err, printed)
	require.Regexp(t, `^WARN .* kind ServiceMonitor .*\n$`, printed, "only a kind that is not Kubernetes' own may go unchecked")

	misspelled := t.TempDir() + "/misspelled.yaml"
	require.NoError(t, os.WriteFile(misspelled, []byte("{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {selecter: {}}}"), 0o600))
	printed, err = validate(misspelled)
	require.Error(t, err, "the validator lets an unknown field pass: %s", printed)
}

func TestTheChartRefusesMistakes(t *testing.T) {
	t.Parallel()
	for values, cause := range map[string]string{
		"replica: 3":                     "'replica' not allowed",
		"replicas: 2":                    "must be 1, or 3 and more",
		"config: {num: {partitions: 6}}": "one key with dots",
		"config: {log.cleanup.policy: [compact, delete]}":                              "one text with commas",
		"tls: {enabled: 'false'}":                                                      "/tls/enabled",
		"tls: null":                                                                    "missing property 'tls'",
		"storage: {size: 100}":                                                         "/storage/size",
		"storage: {size: 100m}":                                                        "/storage/size",
		"resources: {limits: {memory: 2GB}}":                                           "/resources/limits/memory",
		`config: {num.partitions: "1\nport=1"}`:                                        "/config/num.partitions",
		"config: {cluster.insecure: true}":                                             "cluster.insecure, which the chart sets",
		"config: {ssl.truststore.password: x}":                                         "would be kept in a ConfigMap",
		"config: {sasl.enabled.mechanisms: PLAIN}":                                     "must include SCRAM-SHA-512",
		"config: {log.flush.interval.messages: 9223372036854775807}":                   "put it in quotes",
		"podLabels: {app.kubernetes.io/name: kafka}":                                   "by which the chart selects",
		"auth: {users: [{name: a, password: b}]}":                                      "'password' not allowed",
		"auth: {users: [{name: 'User:a'}]}":                                            "/auth/users/0/name",
		"auth: {users: [{name: a}, {name: a}]}":                                        "the user a appears twice",
		"auth: {users: [{name: admin, removed: true}]}":                                "the user admin appears twice",
		"auth: {users: [{name: a, removed: true, acls: []}]}":                          "/auth/users/0",
		"auth: {users: [{name: a, acls: [{operations: [read]}]}]}":                     "/auth/users/0/acls/0",
		"auth: {users: [{name: a, acls: [{topic: t, group: g, operations: [read]}]}]}": "/auth/users/0/acls/0",
		"auth: {users: [{name: a, acls: [{topic: t, operations: [consume]}]}]}":        "/auth/users/0/acls/0/operations/0",
		"auth: {enabled: false, users: [{name: a}]}":                                   "need auth.enabled",
		"tls: {enabled: false, existingSecret: a}":                                     "needs tls.enabled",
		"{tls: {enabled: false}, serviceMonitor: {enabled: true}}":                     "takes no password in the clear",
	} {
		printed, err := runHelm(t, values, "template", "orders", someImage)
		assert.Error(t, err, values)
		assert.Contains(t, printed, cause, values)
	}
	printed, err := runHelm(t, "image: {repository: 'registry:5000/ikada:v1', tag: v1}", "template", "orders")
	require.Error(t, err)
	require.Contains(t, printed, "ends in a tag")
	printed, err = runHelm(t, "{}", "template", "orders")
	require.Error(t, err)
	require.Contains(t, printed, "set image.repository and image.tag")
}

// install installs or upgrades the release ikada. Its job is left to runJob.
func (k *kubernetes) install(values ...string) {
	arguments := []string{"upgrade", "--install", "--no-hooks", "ikada", chart, someImage}
	for _, text := range values {
		arguments = append(arguments, "--values", k.files(map[string]string{"values.yaml": text})+"/values.yaml")
	}
	k.host(k.helmCommand(arguments...)...)
}

// runBrokers starts the pods of the StatefulSet, and waits until they are ready. The Service leads to the first.
func (k *kubernetes) runBrokers() (pods []pod) {
	var set workload
	k.get("/apis/apps/v1/namespaces/"+namespace+"/statefulsets/ikada", &set)
	for i := range set.Spec.Replicas {
		names := []string{fmt.Sprintf("ikada-%d.%s.%s.svc.cluster.local", i, set.Spec.ServiceName, namespace), bootstrap}
		k.address(fmt.Sprint("ikada-", i), names[:max(1, 2-i)]...)
	}
	for i := range set.Spec.Replicas {
		pods = append(pods, k.runPod(set, fmt.Sprint("ikada-", i), i))
	}
	for _, p := range pods {
		p.awaitProbes()
		require.NotRegexp(k.t, "no effect|unknown setting", p.log())
	}
	return pods
}

// runJob returns the log of the job that sets up the users.
func (k *kubernetes) runJob() string {
	var manifest object
	require.NoError(k.t, yaml.Unmarshal([]byte(k.host(k.helmCommand("get", "hooks", "ikada")...)), &manifest))
	var job workload
	require.NoError(k.t, json.Unmarshal(k.create("/apis/batch/v1/namespaces/"+namespace+"/jobs?dryRun=All&fieldValidation=Strict", manifest), &job))
	p := k.runPod(job, "users", 0)
	p.requireExit(0)
	return p.log()
}

// ikada is `kubectl exec POD -- ikada`.
func (p pod) ikada(command string) string {
	p.t.Helper()
	printed, err := p.try("", append([]string{"ikada"}, strings.Fields(command)...)...)
	require.NoError(p.t, err, "%s: %s", command, printed)
	return printed
}

// requireSelectorsMatch checks that the objects that choose pods by their labels choose the brokers.
func (k *kubernetes) requireSelectorsMatch() {
	var set struct {
		Spec struct {
			Template struct {
				Metadata struct{ Labels map[string]string }
			}
		}
	}
	k.get("/apis/apps/v1/namespaces/"+namespace+"/statefulsets/ikada", &set)
	var budget struct {
		Spec struct {
			MaxUnavailable int
			Selector       struct{ MatchLabels map[string]string }
		}
	}
	k.get("/apis/policy/v1/namespaces/"+namespace+"/poddisruptionbudgets/ikada", &budget)
	require.Equal(k.t, 1, budget.Spec.MaxUnavailable)
	require.Subset(k.t, set.Spec.Template.Metadata.Labels, budget.Spec.Selector.MatchLabels)
	for name, beforeReady := range map[string]bool{"ikada": false, "ikada-brokers": true} {
		var service struct {
			Spec struct {
				PublishNotReadyAddresses bool
				Selector                 map[string]string
			}
		}
		k.get(core+"/services/"+name, &service)
		require.Equal(k.t, budget.Spec.Selector.MatchLabels, service.Spec.Selector)
		require.Equal(k.t, beforeReady, service.Spec.PublishNotReadyAddresses)
	}
}

// requireMetrics scrapes a broker as its ServiceMonitor says.
func (k *kubernetes) requireMetrics(p pod) {
	type reference struct{ Name, Key string }
	var monitor struct {
		Spec struct {
			Endpoints []struct {
				Port, Path, Scheme string
				BasicAuth          struct{ Username, Password reference }
				TLSConfig          struct {
					ServerName string
					CA         struct{ Secret reference }
				}
			}
		}
	}
	k.get("/apis/monitoring.coreos.com/v1/namespaces/"+namespace+"/servicemonitors/ikada", &monitor)
	endpoint := monitor.Spec.Endpoints[0]
	read := func(r reference) []byte { return k.secret(r.Name)[r.Key] }
	trust := &tls.Config{ServerName: endpoint.TLSConfig.ServerName, RootCAs: x509.NewCertPool()}
	trust.RootCAs.AppendCertsFromPEM(read(endpoint.TLSConfig.CA.Secret))
	request, err := http.NewRequestWithContext(k.t.Context(), http.MethodGet, p.url(endpoint.Scheme, endpoint.Port, endpoint.Path), http.NoBody)
	require.NoError(k.t, err)
	request.SetBasicAuth(string(read(endpoint.BasicAuth.Username)), string(read(endpoint.BasicAuth.Password)))
	require.EventuallyWithT(k.t, func(t *assert.CollectT) { // This broker may not have heard of the user yet.
		metrics, err := fetch(&http.Client{Transport: &http.Transport{TLSClientConfig: trust}}, request)
		require.NoError(t, err)
		require.Contains(t, string(metrics), "\nikada_")
	}, patience, time.Second)
}

// addServiceMonitors declares the Prometheus Operator's kind, without its schema.
func (k *kubernetes) addServiceMonitors() {
	k.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", json.RawMessage(`{
		"metadata": {"name": "servicemonitors.monitoring.coreos.com"},
		"spec": {"group": "monitoring.coreos.com", "scope": "Namespaced", "names": {"kind": "ServiceMonitor", "plural": "servicemonitors"},
			"versions": [{"name": "v1", "served": true, "storage": true,
				"schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}`))
	require.Eventually(k.t, func() bool {
		_, err := k.request(http.MethodGet, "/apis/monitoring.coreos.com/v1", nil)
		return err == nil
	}, patience, pollInterval)
}

func TestTheChartRunsASecuredCluster(t *testing.T) {
	tool(t, "helm")
	inEngine(t, func(e *engine) {
		k := e.startKubernetes()
		k.addServiceMonitors()
		for i, zone := range []string{"a", "b", "c"} {
			k.create("/api/v1/nodes", object{"metadata": object{"name": fmt.Sprint("node-", i), "labels": object{"topology.kubernetes.io/zone": "zone-" + zone}}})
		}
		billing := object{"metadata": object{"name": "billing-login"}, "stringData": object{"password": "first"}}
		k.create(core+"/secrets", billing)
		k.install(fullValues)
		k.requireSelectorsMatch()
		pods := k.runBrokers()
		require.Contains(t, pods[1].ikada("cluster health --wait"), "healthy: 3")
		require.Regexp(t, `(?s)\n0 .*zone-a.*\n1 .*zone-b.*\n2 .*zone-c`, pods[0].ikada("broker list"))
		require.Regexp(t, `log.retention.bytes +10000000000 `, pods[0].ikada("broker config 0 log.retention.bytes"))
		require.Contains(t, k.runJob(), "shop has a new password; ACLs added: 4, deleted: 0")
		for _, p := range pods {
			k.requireMetrics(p)
		}

		trust := k.files(map[string]string{"ca.crt": string(k.secret("ikada-tls")["ca.crt"])})
		app := e.start(e.build("kafka"), spec{name: "app", cmd: []string{"sleep", "infinity"}, mounts: map[string]mount{"/mnt": {trust, true}}})
		app.awaitCommand()
		kcat := func(user, password string) string {
			return fmt.Sprintf("kcat -q -b %s:9092 -X security.protocol=SASL_SSL -X ssl.ca.location=/mnt/ca.crt -X ssl.endpoint.identification.algorithm=https "+
				"-X sasl.mechanism=SCRAM-SHA-512 -X sasl.username=%s -X sasl.password=%s ", bootstrap, user, password)
		}
		shop := kcat("shop", string(k.secret("ikada-user-shop")["password"]))
		require.Equal(t, "hello\n", app.shell("echo hello | "+shop+"-P -t orders; "+shop+"-G readers -X auto.offset.reset=earliest -c 1 orders"))
		printed, err := app.try("hello\n", strings.Fields(strings.Replace(shop, " -q", "", 1)+"-P -t salaries")...)
		require.Error(t, err)
		require.Contains(t, printed, "authorization failed")

		made := func() (all []map[string][]byte) {
			for _, name := range []string{"ikada-cluster", "ikada-tls", "ikada-user-admin", "ikada-user-shop"} {
				all = append(all, k.secret(name))
			}
			return all
		}
		first := made()
		billing["stringData"] = object{"password": "second"}
		_, err = k.request(http.MethodPut, core+"/secrets/billing-login", billing)
		require.NoError(t, err)
		k.install(fullValues, changedUsers, "replicas: 4")
		require.Equal(t, first, made(), "an upgrade has replaced a secret")
		require.Equal(t, "shop keeps its password; ACLs added: 0, deleted: 1\nbilling has a new password; ACLs added: 1, deleted: 1\n"+
			"intern is deleted; ACLs added: 0, deleted: 1\nprometheus keeps its password; ACLs added: 0, deleted: 0\n", k.runJob())
		pods[0].await("the user to be gone", func() bool { return !strings.Contains(pods[0].ikada("user list")+pods[0].ikada("acl list"), "intern") })

		// Without the cluster, helm makes up another secret, which the API server must refuse.
		_, err = k.request(http.MethodPut, core+"/secrets/ikada-cluster", object{
			"metadata": object{"name": "ikada-cluster"}, "immutable": true, "stringData": object{"cluster.secret": "other"},
		})
		require.ErrorContains(t, err, "immutable")

		for _, p := range pods {
			p.stop()
		}
		k.host(k.helmCommand("uninstall", "--no-hooks", "--wait=hookOnly", "ikada")...)
		k.install(changedUsers, "replicas: 4")
		require.Equal(t, first, made(), "the secrets must stay as long as the volumes do")
		require.Contains(t, k.runBrokers()[3].ikada("cluster health --wait"), "healthy: 4")
		require.Equal(t, "hello\n", app.shell(kcat("billing", "second")+"-C -t orders -e"))
	})
}

func TestTheChartRunsOneOpenBroker(t *testing.T) {
	tool(t, "helm")
	inEngine(t, func(e *engine) {
		k := e.startKubernetes()
		k.install("{replicas: 1, tls: {enabled: false}, auth: {enabled: false}}")
		broker := k.runBrokers()[0]
		broker.ikada("topic create orders")
		require.Contains(t, broker.ikada("cluster health --wait"), "healthy: 1")
	})
}
