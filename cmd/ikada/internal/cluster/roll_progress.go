package cluster

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/ikada-io/ikada/internal/vfs"
)

// rollProgressExpiry is how long the progress of a roll is kept. Without it, an abandoned roll would
// make the next upgrade skip brokers.
const rollProgressExpiry = 24 * time.Hour

// rollProgress is a file that lists the brokers that one command has restarted in one cluster. If it
// is lost, those brokers are only restarted again.
type rollProgress struct {
	path    string
	brokers []int32
}

func openRollProgress(cluster string, argv []string, afresh bool) (*rollProgress, error) {
	dir, err := os.UserCacheDir()
	if err == nil {
		dir = filepath.Join(dir, "ikada")
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("there is no place to note the progress: %w", err)
	}
	p := &rollProgress{path: filepath.Join(dir, fmt.Sprintf("roll-%.12x.json", sha256.Sum256(fmt.Appendf(nil, "%s %q", cluster, argv))))}
	if file, err := os.Stat(p.path); err != nil || afresh || time.Since(file.ModTime()) > rollProgressExpiry {
		return p, p.finish()
	}
	data, err := os.ReadFile(p.path)
	if err = errors.Join(err, json.Unmarshal(data, &p.brokers)); err != nil {
		return nil, fmt.Errorf("cannot read the progress in %s (%w); add --from-start", p.path, err)
	}
	return p, nil
}

func (p *rollProgress) add(broker int32) error {
	p.brokers = append(p.brokers, broker)
	data, err := json.Marshal(p.brokers)
	if err != nil {
		return err
	}
	return vfs.ReplaceFile(vfs.OS{}, p.path, data)
}

func (p *rollProgress) finish() error { return os.RemoveAll(p.path) }
