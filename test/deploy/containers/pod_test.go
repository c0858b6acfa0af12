//go:build containers && linux

package containers

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"

	"github.com/stretchr/testify/require"
)

type podSpec struct {
	ServiceAccountName         string
	SecurityContext            struct{ FSGroup int }
	InitContainers, Containers []podContainer
	Volumes                    []struct {
		Name string
		source
		Projected struct{ Sources []source }
	}
}

type source struct {
	ConfigMap *struct{ Name string }
	Secret    *struct {
		Name, SecretName string
		Items            []struct{ Key, Path string }
	}
	ServiceAccountToken *struct{ Path string }
}

type podContainer struct {
	Args []string
	Env  []struct {
		Name, Value string
		ValueFrom   struct{ FieldRef struct{ FieldPath string } }
	}
	Ports []struct {
		Name          string
		ContainerPort int
	}
	VolumeMounts []struct {
		Name, MountPath string
		ReadOnly        bool
	}
	SecurityContext               struct{ ReadOnlyRootFilesystem bool }
	LivenessProbe, ReadinessProbe probe
}

type probe struct {
	HTTPGet struct{ Path, Port, Scheme string }
}

// workload is a StatefulSet or a Job.
type workload struct {
	Spec struct {
		Replicas    int
		ServiceName string
		Template    struct{ Spec json.RawMessage }
	}
}

// pod is a pod's main container.
type pod struct {
	*container
	declared podContainer
}

// runPod does what a kubelet would, once the API server has admitted the pod as one that is restricted.
func (k *kubernetes) runPod(w workload, name string, index int) pod {
	var admitted object
	var p podSpec
	require.NoError(k.t, cmp.Or(json.Unmarshal(w.Spec.Template.Spec, &admitted), json.Unmarshal(w.Spec.Template.Spec, &p)))
	volumes, _ := admitted["volumes"].([]any)
	admitted["volumes"] = append(volumes, object{"name": "data", "persistentVolumeClaim": object{"claimName": "data-" + name}})
	k.create(core+"/pods?dryRun=All&fieldValidation=Strict", object{"metadata": object{"name": name}, "spec": admitted})

	if k.claims[name] == "" {
		k.claims[name] = k.dir()
	}
	dirs := map[string]string{"data": k.claims[name]}
	for _, volume := range p.Volumes {
		dirs[volume.Name] = k.dir()
		for _, from := range append(volume.Projected.Sources, volume.source) {
			for path, data := range k.filesOf(from, p.ServiceAccountName) {
				require.NoError(k.t, os.WriteFile(dirs[volume.Name]+"/"+path, data, 0o440))
			}
		}
	}
	for _, dir := range dirs {
		k.host("sh", "-ec", fmt.Sprintf("chgrp -R %d %s; chmod 2775 %[2]s", p.SecurityContext.FSGroup, dir))
	}
	fields := map[string]string{
		"metadata.name": name, "spec.nodeName": fmt.Sprint("node-", index), "metadata.labels['apps.kubernetes.io/pod-index']": fmt.Sprint(index),
	}
	for _, step := range p.InitContainers {
		k.start(k.image, step.spec(name, fields, dirs)).requireExit(0)
	}
	require.Len(k.t, p.Containers, 1)
	return pod{k.start(k.image, p.Containers[0].spec(name, fields, dirs)), p.Containers[0]}
}

func (k *kubernetes) filesOf(from source, account string) map[string][]byte {
	files := map[string][]byte{}
	switch {
	case from.ConfigMap != nil:
		var stored struct{ Data map[string]string }
		k.get(core+"/configmaps/"+from.ConfigMap.Name, &stored)
		for key, text := range stored.Data {
			files[key] = []byte(text)
		}
	case from.Secret != nil:
		data := k.secret(from.Secret.Name + from.Secret.SecretName)
		if from.Secret.Items == nil {
			return data
		}
		for _, item := range from.Secret.Items {
			require.Contains(k.t, data, item.Key)
			files[item.Path] = data[item.Key]
		}
	case from.ServiceAccountToken != nil:
		var issued struct{ Status struct{ Token string } }
		require.NoError(k.t, json.Unmarshal(k.create(core+"/serviceaccounts/"+account+"/token", object{"spec": object{}}), &issued))
		files[from.ServiceAccountToken.Path] = []byte(issued.Status.Token)
	}
	return files
}

func (c podContainer) spec(name string, fields, dirs map[string]string) spec {
	s := spec{name: name, readOnly: c.SecurityContext.ReadOnlyRootFilesystem, mounts: map[string]mount{}}
	s.env = map[string]string{"KUBERNETES_SERVICE_HOST": hostAddress, "KUBERNETES_SERVICE_PORT": apiPort}
	expand := func(text string) string {
		return regexp.MustCompile(`\$\(\w+\)`).ReplaceAllStringFunc(text, func(reference string) string { return s.env[strings.Trim(reference, "$()")] })
	}
	for _, variable := range c.Env {
		s.env[variable.Name] = fields[variable.ValueFrom.FieldRef.FieldPath] + expand(variable.Value)
	}
	for _, argument := range c.Args {
		s.cmd = append(s.cmd, expand(argument))
	}
	for _, m := range c.VolumeMounts {
		s.mounts[m.MountPath] = mount{dirs[m.Name], m.ReadOnly}
	}
	return s
}

// url returns the address of a path on one of the pod's named ports.
func (p pod) url(scheme, port, path string) string {
	for _, declared := range p.declared.Ports {
		if declared.Name == port {
			return fmt.Sprintf("%s://%s:%d%s", strings.ToLower(scheme), p.address(p.name), declared.ContainerPort, path)
		}
	}
	p.t.Fatalf("%s has no port %s", p.name, port)
	return ""
}

func (p pod) awaitProbes() {
	for _, probe := range []probe{p.declared.LivenessProbe, p.declared.ReadinessProbe} {
		request, err := http.NewRequestWithContext(p.t.Context(), http.MethodGet, p.url(probe.HTTPGet.Scheme, probe.HTTPGet.Port, probe.HTTPGet.Path), http.NoBody)
		require.NoError(p.t, err)
		p.await(probe.HTTPGet.Path, func() bool {
			_, err := fetch(unverified, request)
			return err == nil
		})
	}
}
