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

// journalLife keeps an abandoned roll from hiding brokers from the next upgrade.
const journalLife = 24 * time.Hour

// journal lists the brokers that one command has restarted in one cluster. Losing it only costs restarts.
type journal struct {
	path    string
	brokers []int32
}

func openJournal(cluster string, argv []string, afresh bool) (*journal, error) {
	dir, err := os.UserCacheDir()
	if err == nil {
		dir = filepath.Join(dir, "ikada")
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("there is no place to note the progress: %w", err)
	}
	j := &journal{path: filepath.Join(dir, fmt.Sprintf("roll-%.12x.json", sha256.Sum256(fmt.Appendf(nil, "%s %q", cluster, argv))))}
	if file, err := os.Stat(j.path); err != nil || afresh || time.Since(file.ModTime()) > journalLife {
		return j, j.finish()
	}
	data, err := os.ReadFile(j.path)
	if err = errors.Join(err, json.Unmarshal(data, &j.brokers)); err != nil {
		return nil, fmt.Errorf("cannot read the progress in %s (%w); add --from-start", j.path, err)
	}
	return j, nil
}

func (j *journal) add(broker int32) error {
	j.brokers = append(j.brokers, broker)
	data, err := json.Marshal(j.brokers)
	if err != nil {
		return err
	}
	return vfs.ReplaceFile(vfs.OS{}, j.path, data)
}

func (j *journal) finish() error { return os.RemoveAll(j.path) }
