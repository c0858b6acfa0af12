package workloads

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
)

// profilePaths has the path of each kind of profile below /debug/pprof/.
var profilePaths = map[string]string{"cpu": "profile", "mutex": "mutex", "block": "block"}

// startProfiles takes profiles of each broker for the trial's duration, if the trial has a ProfilePrefix.
// The function that it returns waits until they are written.
func (t *Trial) startProfiles(ctx context.Context) (wait func() error) {
	var downloads errgroup.Group
	if t.ProfilePrefix != "" {
		for _, b := range t.Cluster.Brokers() {
			for kind, path := range profilePaths {
				url := fmt.Sprintf("http://%s/debug/pprof/%s?seconds=%.0f", b.HTTPAddr, path, math.Ceil(t.Duration.Seconds()))
				downloads.Go(func() error { return download(ctx, url, fmt.Sprintf("%s.broker-%d.%s", t.ProfilePrefix, b.ID, kind)) })
			}
		}
	}
	return downloads.Wait
}

func download(ctx context.Context, url, path string) error {
	body, err := get(ctx, url)
	if err != nil {
		return err
	}
	return saveProfile(path, body)
}

func saveProfile(path string, body []byte) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, body, 0o644))
}

func get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return nil, err
	}
	request.Close = true
	response, err := new(http.Transport).RoundTrip(request) // ignores a proxy in the environment
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("getting %s: %s: %.200s", url, response.Status, body), err)
	}
	return body, nil
}
