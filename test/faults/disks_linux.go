package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/ikada-io/ikada/test/faults/internal/nemesis"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// A disk holds a fixed part for the journal, the metadata and the reserve, and twice what the clients can write
// during the run. It takes memory only for the blocks that are in use.
const (
	fixedDiskBytes     = 512 << 20
	diskBytesPerSecond = 160 << 10
)

// mountDisks moves each broker's data directory to a disk of its own. If there can be none, it says why in
// unavailable.
func mountDisks(cluster *harness.Cluster, duration time.Duration) (disks nemesis.Disks, unavailable, err error) {
	size := (fixedDiskBytes + int64(duration.Seconds())*diskBytesPerSecond) >> 20 << 20
	disks = nemesis.Disks{Of: map[*harness.Broker]nemesis.Disk{}, CutPower: cluster.CutPower}
	for _, b := range cluster.Brokers() {
		d, err := cluster.AddDisk(filepath.Join(filepath.Dir(b.DataDir), "disk"), harness.DiskOptions{
			Bytes: size, Slowable: true, MountOptions: []string{"discard"},
		})
		if errors.Is(err, harness.ErrNoLoopDevices) && len(disks.Of) == 0 {
			return nemesis.Disks{}, err, nil
		} else if err != nil {
			return disks, nil, err
		}
		disks.Of[b], b.DataDir = d, filepath.Join(d.Dir, "data")
		if err := errors.Join(os.Mkdir(b.DataDir, 0o755), d.Sync()); err != nil {
			return disks, nil, err
		}
	}
	log.Printf("each broker has a disk of %d MiB, in memory", size>>20)
	return disks, nil, nil
}
