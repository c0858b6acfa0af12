package deploy_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/ikada-io/ikada/test/internal/harness"
)

// A container stands in for a real one. It is a process with its own address in the sandbox, off loopback, and
// a directory that serves as its root.
type container struct {
	address, root string
	rewriter      *strings.Replacer
}

// newContainers makes one for each host name, which may be followed by aliases that start with it.
func newContainers(t *testing.T, names ...[]string) (all []container) {
	binary, err := harness.IkadaBinary()
	require.NoError(t, err)
	var hosts []string
	for i, aliases := range names {
		all = append(all, container{address: fmt.Sprint("10.9.0.", i+1), root: t.TempDir()})
		run(t, "", "ip", "address", "add", all[i].address, "dev", "lo")
		for _, name := range aliases {
			hosts = append(hosts, name+":", all[i].address+":")
		}
	}
	for i, c := range all {
		all[i].rewriter = strings.NewReplacer(append(slices.Clip(hosts), "0.0.0.0", c.address, "localhost", c.address, "/usr/bin/ikada", binary,
			"/var/lib/", c.root+"/var/lib/", "/etc/", c.root+"/etc/")...)
	}
	return all
}

func (c container) rewrite(words ...string) (rewritten []string) {
	for _, word := range words {
		rewritten = append(rewritten, c.rewriter.Replace(word))
	}
	return rewritten
}

// start runs the command of the Dockerfile's default target, with its environment and then this one.
func (c container) start(t *testing.T, environment ...string) { c.startWith(t, nil, environment...) }

// startWith is start with more arguments for the command.
func (c container) startWith(t *testing.T, arguments []string, environment ...string) {
	var argv, defaults []string
	file := read(t, "Dockerfile")
	for line := range strings.Lines(file[strings.LastIndex(file, "\nFROM "):]) {
		switch instruction, rest, _ := strings.Cut(strings.TrimSpace(line), " "); instruction {
		case "ENV":
			defaults = append(defaults, rest)
		case "ENTRYPOINT", "CMD":
			var words []string
			require.NoError(t, yaml.Unmarshal([]byte(rest), &words))
			argv = append(argv, words...)
		}
	}
	serve(t, func(cmd *exec.Cmd) { cmd.Dir, cmd.Env = c.root, c.rewrite(append(defaults, environment...)...) }, append(c.rewrite(argv...), arguments...)...)
}

func (c container) probe(t *testing.T, port int, path string) {
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		response, err := (&http.Client{Transport: &http.Transport{}}).Get(fmt.Sprintf("http://%s:%d%s", c.address, port, path))
		require.NoError(t, err)
		defer response.Body.Close()
		require.Equal(t, http.StatusOK, response.StatusCode)
	}, patience, 50*time.Millisecond)
}

func (c container) requireService(t *testing.T, replicas int) {
	printed := run(t, "", c.rewrite("sh", "-ec", `export IKADA_BOOTSTRAP_SERVER=localhost:9092
		/usr/bin/ikada topic create t; echo hello | /usr/bin/ikada produce t; /usr/bin/ikada consume t`)...)
	require.Regexp(t, fmt.Sprintf(`\nt +1 +%d .*\nhello\n$`, replicas), printed)
	require.NotEmpty(t, run(t, "", c.rewrite("ls", "/var/lib/ikada/t-0")...))
}

func TestTheImageRunsOneBroker(t *testing.T) {
	t.Parallel()
	harness.Sandboxed(t, func() {
		c := newContainers(t, nil)[0]
		c.start(t)
		c.probe(t, 9094, "/health/ready")
		c.requireService(t, 1)
	})
}

func TestAMountedFileBeatsTheImagesDefaults(t *testing.T) {
	t.Parallel()
	harness.Sandboxed(t, func() {
		c := newContainers(t, nil)[0]
		file := filepath.Join(c.root, "server.properties")
		require.NoError(t, os.WriteFile(file, []byte("listeners=SASL_PLAINTEXT://"+c.address+":9092\nlog.dirs=mine\n"), 0o600))
		c.startWith(t, []string{file})
		c.probe(t, 9094, "/health/ready")
		list := c.rewrite("/usr/bin/ikada", "topic", "list", "-b", "localhost:9092")
		printed, err := harness.Command(t.Context(), list[0], list[1:]...).CombinedOutput()
		require.Error(t, err, "a client with no login was served: %s", printed)
		require.DirExists(t, filepath.Join(c.root, "mine", "__cluster_metadata"))
		require.NoDirExists(t, filepath.Join(c.root, "var"))
	})
}

func TestComposeRunsThreeBrokers(t *testing.T) {
	t.Parallel()
	harness.Sandboxed(t, func() {
		var file struct {
			Services map[string]struct {
				Environment map[string]string
				Healthcheck struct{ Test []string }
				Ports       []string
			}
		}
		require.NoError(t, yaml.Unmarshal([]byte(read(t, "deploy/compose.yaml")), &file))
		names := [][]string{{"ikada1"}, {"ikada2"}, {"ikada3"}}
		containers := newContainers(t, names...)
		for i, c := range containers {
			var environment []string
			for key, value := range file.Services[names[i][0]].Environment {
				environment = append(environment, key+"="+value)
			}
			c.start(t, environment...)
		}
		for i, c := range containers {
			service := file.Services[names[i][0]]
			run(t, "", c.rewrite(append(service.Healthcheck.Test[1:], "--wait")...)...)
			published := strings.Split(service.Ports[0], ":")
			require.Contains(t, service.Environment["IKADA_ADVERTISED_LISTENERS"], "HOST://localhost:"+published[1])
			require.Contains(t, service.Environment["IKADA_LISTENERS"], "HOST://0.0.0.0:"+published[2])
		}
		containers[0].requireService(t, 3)
	})
}

type httpProbe struct {
	HTTPGet struct{ Path, Port string } `yaml:"httpGet"`
}

// manifest is a Kubernetes object. It has the fields of every kind that the test reads.
type manifest struct {
	Metadata struct{ Name string }
	Spec     struct {
		PublishNotReady bool   `yaml:"publishNotReadyAddresses"`
		MaxUnavailable  int    `yaml:"maxUnavailable"`
		Policy          string `yaml:"podManagementPolicy"`
		ServiceName     string `yaml:"serviceName"`
		Replicas        int
		Template        struct {
			Spec struct{ Containers []podContainer }
		}
	}
}

type podContainer struct {
	Env []struct {
		Name, Value string
		ValueFrom   map[string]map[string]string `yaml:"valueFrom"`
	}
	Ports []struct {
		Name string
		Port int `yaml:"containerPort"`
	}
	Liveness  httpProbe `yaml:"livenessProbe"`
	Readiness httpProbe `yaml:"readinessProbe"`
}

func (p podContainer) environment(pod string, index int) (environment []string) {
	fields := map[string]string{"metadata.name": pod, "metadata.namespace": "shop", "metadata.labels['apps.kubernetes.io/pod-index']": strconv.Itoa(index)}
	values := map[string]string{}
	for _, v := range p.Env {
		values[v.Name] = fields[v.ValueFrom["fieldRef"]["fieldPath"]] +
			regexp.MustCompile(`\$\(\w+\)`).ReplaceAllStringFunc(v.Value, func(reference string) string { return values[strings.Trim(reference, "$()")] })
		environment = append(environment, v.Name+"="+values[v.Name])
	}
	return environment
}

func TestTheStatefulSetRunsThreeBrokers(t *testing.T) {
	t.Parallel()
	harness.Sandboxed(t, func() {
		var service, budget, set manifest
		documents := yaml.NewDecoder(strings.NewReader(read(t, "deploy/kubernetes.yaml")))
		for _, m := range []*manifest{&service, &budget, &set} {
			require.NoError(t, documents.Decode(m))
		}
		require.Equal(t, []any{true, 1, "Parallel", service.Metadata.Name}, []any{service.Spec.PublishNotReady, budget.Spec.MaxUnavailable, set.Spec.Policy, set.Spec.ServiceName})
		var names [][]string
		for i := range set.Spec.Replicas {
			name := fmt.Sprintf("%s-%d.%s", set.Metadata.Name, i, set.Spec.ServiceName)
			names = append(names, []string{name, name + ".shop.svc"})
		}
		containers, pod := newContainers(t, names...), set.Spec.Template.Spec.Containers[0]
		ports := map[string]int{}
		for _, p := range pod.Ports {
			ports[p.Name] = p.Port
		}
		secret := filepath.Join(t.TempDir(), "cluster.secret")
		run(t, "", containers[0].rewrite("/usr/bin/ikada", "cluster", "secret", secret)...)
		for i, c := range containers {
			require.NoError(t, os.MkdirAll(c.root+"/etc/ikada", 0o755))
			run(t, "", "install", "-m", "0440", secret, c.root+"/etc/ikada")
			c.start(t, pod.environment(fmt.Sprint(set.Metadata.Name, "-", i), i)...)
			c.probe(t, ports[pod.Liveness.HTTPGet.Port], pod.Liveness.HTTPGet.Path)
		}
		for _, c := range containers {
			c.probe(t, ports[pod.Readiness.HTTPGet.Port], pod.Readiness.HTTPGet.Path)
		}
		containers[0].requireService(t, 3)
	})
}
