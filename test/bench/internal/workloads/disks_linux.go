package workloads

import (
	"path/filepath"

	"github.com/ikada-io/ikada/test/internal/harness"
)

// mountDisks gives each broker a disk of that size, and returns the function that cuts the power of all.
func (t *Trial) mountDisks(bytes int64) (cutPower func() error, err error) {
	for _, b := range t.Cluster.Brokers() {
		disk, err := t.Cluster.AddDisk(b.DataDir, harness.DiskOptions{Bytes: bytes, ImageDir: t.Dir})
		if err != nil {
			return nil, err
		}
		b.DataDir = filepath.Join(disk.Dir, "data") // Kafka refuses a directory that holds lost+found
	}
	return func() error { return t.Cluster.CutPower() }, nil
}
