package nemesis

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/test/faults/internal/disk"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// A shutdownKind says how a broker may go down before its files are corrupted.
type shutdownKind int

const (
	killed shutdownKind = iota // for faults that need unflushed data
	killedOrStopped
	poweredOff // killed or stopped, after which its disk, if it has one, loses power
)

// corrupting returns a fault that corrupts one broker's files while it is down. The cluster must survive that,
// because an acknowledged record is on at least two brokers.
func corrupting(corrupt func(*Nemesis, *harness.Broker) (string, error), how shutdownKind) func(*Nemesis, context.Context) (string, func() error, error) {
	return func(n *Nemesis, ctx context.Context) (string, func() error, error) {
		b, err := n.target(ctx)
		if err != nil { // all are down, and will be started
			b = n.shuffled()[0]
		}
		targets, stop := brokers{b}, (*harness.Broker).Kill
		if how != killed && n.random.IntN(3) == 0 {
			stop = (*harness.Broker).Stop
		}
		if n.random.IntN(2) == 0 { // stop all, with b last, which makes it the likeliest to lead again
			targets = append(slices.DeleteFunc(n.shuffled(), func(other *harness.Broker) bool { return other == b }), b)
		}
		_, restart, err := n.endAll(targets, stop)
		if err != nil && !errors.Is(err, errNotNow) {
			return "", nil, err
		}
		if n.disks.Of[b] != nil && how == poweredOff {
			if err := n.cutPower(b); err != nil {
				return "", nil, err
			}
		}
		if err := n.free(b); err != nil {
			return "", nil, err
		}
		detail, err := corrupt(n, b)
		if d := n.disks.Of[b]; d != nil && err == nil {
			err = d.Sync() // so that a power cut does not undo it
		}
		detail = strings.ReplaceAll(detail, b.DataDir+string(filepath.Separator), "")
		return fmt.Sprintf("%s, with %d down: %s", brokers{b}, len(n.down), detail), restart, err
	}
}

// corruptJournal flips bits in the journal, or deletes some or all of it. The logs have lost their tails, so
// that they need the journal. Without a disk to cut the power of, that is imitated here.
func (n *Nemesis) corruptJournal(b *harness.Broker) (string, error) {
	lost, err := "a power cut", error(nil)
	if n.disks.Of[b] == nil {
		lost, err = n.loseTails(b)
	}
	files := disk.Files(disk.JournalDir(b.DataDir), "*")
	if err != nil || len(files) == 0 {
		return lost + ", and it has no journal", err
	}
	var detail string
	switch doomed := files[n.random.IntN(len(files))]; n.random.IntN(6) {
	case 0:
		detail, err = disk.JournalDir(b.DataDir), os.RemoveAll(disk.JournalDir(b.DataDir))
	case 1:
		detail, err = doomed, os.Remove(doomed)
	default:
		detail, err = n.flipSome(files)
	}
	return lost + "; " + detail, err
}

func (n *Nemesis) flipSegments(b *harness.Broker) (string, error) {
	return n.corruptReplicas(b, []string{"*.log"}, func(path string) (string, error) {
		flip, err := disk.FlipBit(path, n.random)
		n.flips = append(n.flips, flip)
		return flip.String(), err
	})
}

// flipIndexes flips bits in the indexes and the other files beside the segments. Nothing waits for their
// repair, because a broker may notice the corruption only when it uses the file.
func (n *Nemesis) flipIndexes(b *harness.Broker) (string, error) {
	return n.corruptReplicas(b, []string{"*index", "*.producers", "log.state", "epoch.note", "partition.metadata"}, n.flip)
}

func (n *Nemesis) flipRaftStore(b *harness.Broker) (string, error) {
	files := disk.Files(disk.MetadataDir(b.DataDir), "*")
	if len(files) == 0 {
		return "nothing, as it has no store", nil
	}
	return n.flipSome(files)
}

// flipSome flips several bits, because much of these files is not in use.
func (n *Nemesis) flipSome(files []string) (string, error) {
	var details []string
	for range 1 + n.random.IntN(8) {
		detail, err := n.flip(files[n.random.IntN(len(files))])
		if err != nil {
			return "", err
		}
		details = append(details, detail)
	}
	return strings.Join(details, "; "), nil
}

func (n *Nemesis) flip(path string) (string, error) {
	flip, err := disk.FlipBit(path, n.random)
	return flip.String(), err
}

func (n *Nemesis) deleteFiles(b *harness.Broker) (string, error) {
	if n.random.IntN(5) == 0 {
		return disk.MetadataDir(b.DataDir), os.RemoveAll(disk.MetadataDir(b.DataDir))
	}
	return n.corruptReplicas(b, []string{"*"}, func(path string) (string, error) {
		if n.random.IntN(5) == 0 {
			path = filepath.Dir(path)
		}
		return path, os.RemoveAll(path)
	})
}

func (n *Nemesis) wipe(b *harness.Broker) (string, error) { return "everything", b.Wipe() }

// corruptReplicas corrupts one file in about a third of a broker's replicas. Each kind of file is equally
// likely, and the newest file of a kind is as likely as all the older ones together.
func (n *Nemesis) corruptReplicas(b *harness.Broker, patterns []string, corrupt func(path string) (string, error)) (string, error) {
	var details []string
	for _, dir := range disk.Replicas(b.DataDir) {
		var kinds [][]string
		index := map[string]int{}
		for _, path := range disk.Files(dir, patterns...) {
			if _, known := index[filepath.Ext(path)]; !known {
				index[filepath.Ext(path)], kinds = len(kinds), append(kinds, nil)
			}
			i := index[filepath.Ext(path)]
			kinds[i] = append(kinds[i], path)
		}
		if len(kinds) == 0 || n.random.IntN(3) > 0 {
			continue
		}
		files := kinds[n.random.IntN(len(kinds))]
		detail, err := corrupt(files[min(n.random.IntN(2*len(files)), len(files)-1)])
		if err != nil {
			return "", err
		}
		details = append(details, detail)
	}
	return strings.Join(details, "; "), nil
}
