package harness

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/ikada-io/ikada/internal/config"
)

const modulePath = "github.com/ikada-io/ikada"

// IkadaBinary builds cmd/ikada from this checkout, once per process, and returns
// its path. The binary has the race detector if the calling program does.
func IkadaBinary() (string, error) { return buildIkadaOnce() }

// Checkout returns the root of the source tree.
func Checkout() (string, error) {
	listed, err := Command(context.Background(), "go", "list", "-m", "-f", "{{.Dir}}", modulePath).Output()
	if err != nil {
		return "", fmt.Errorf("finding the checkout of %s from the working directory: %w", modulePath, err)
	}
	return strings.TrimSpace(string(listed)), nil
}

var buildIkadaOnce = sync.OnceValues(func() (string, error) {
	root, err := Checkout()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(root, "bin", "harness", "ikada")
	if RaceDetector {
		binary += "-race"
	}
	build := Command(context.Background(), "go", "build", fmt.Sprintf("-race=%t", RaceDetector),
		"-buildvcs=false", "-o", binary, "./cmd/ikada")
	build.Dir = root
	return binary, withLock(binary+".lock", func() error { return runToEnd(build) })
})

// directHTTP ignores a proxy in the environment, which would take requests for any address but loopback.
var directHTTP = &http.Client{Transport: &http.Transport{}}

type ikadaDriver struct{ binary string }

func newIkadaDriver() (driver, error) {
	binary, err := IkadaBinary()
	return ikadaDriver{binary}, err
}

func (d ikadaDriver) command(b *Broker) ([]string, error) {
	var seeds []string
	for _, seed := range b.cluster.seeds {
		seeds = append(seeds, seed.ClusterAddr)
	}
	argv := []string{
		cmp.Or(b.Binary, d.binary), "serve",
		"--id", fmt.Sprint(b.ID),
		"--data-dir", b.DataDir,
		"--listen", b.Addr,
		"--cluster-listen", b.ClusterAddr,
		"--http-listen", b.HTTPAddr,
		"--join", strings.Join(seeds, ","),
	}
	for _, dir := range b.MoreDataDirs {
		argv = append(argv, "--data-dir", dir)
	}
	if b.cluster.network != nil && b.Settings["cluster.secret.file"] == "" {
		argv = append(argv, "--override", "cluster.insecure=true")
	}
	secrets := map[string]string{} // A broker refuses these on its command line.
	for _, key := range slices.Sorted(maps.Keys(b.Settings)) {
		if config.IsSecret(key) {
			secrets[key] = b.Settings[key]
		} else {
			argv = append(argv, "--override", key+"="+b.Settings[key])
		}
	}
	if len(secrets) == 0 {
		return argv, nil
	}
	file := filepath.Join(b.dir, "secrets.properties")
	return append(argv, file), writeProperties(file, secrets)
}

func (ikadaDriver) ready(ctx context.Context, b *Broker) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+b.HTTPAddr+"/health/ready", http.NoBody)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := directHTTP.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reason, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", response.Status, strings.TrimSpace(string(reason)))
	}
	return err
}

func (ikadaDriver) cleanExit(code int) bool { return code == 0 }
