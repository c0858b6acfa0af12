// Package recovery starts a new generation of a cluster that has lost its quorum for good, in the
// data directory of one stopped broker. The other brokers join it when they meet it.
package recovery

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ikada-io/ikada/broker/internal/metaprops"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
	"github.com/ikada-io/ikada/storage"
)

// Request says where to recover, and from what.
type Request struct {
	Node config.Node
	// BackupFile is "" to go on from the broker's own metadata.
	BackupFile string
	// Added lists brokers that joined after the metadata was taken, to be waited for like the others.
	Added   []int32
	Execute bool
}

// Outcome is what a recovery does, or would do.
type Outcome struct {
	// Source is the metadata that is recovered, and Renewed what is made of it.
	Source, Renewed raftfsm.Backup
	// Broker is the ID that the directory has, or metadata.NoBroker.
	Broker int32
	// OwnIsNewer says that the backup replaces later metadata.
	OwnIsNewer bool
	// Strays lists the directories here that Source has no partition for.
	Strays []string
	// Kept is where the old store is, once it has been replaced.
	Kept string
}

// Run changes only what a broker's start would repair, unless the request says to execute.
func Run(ctx context.Context, request Request) (outcome Outcome, err error) {
	if err := storage.RefuseKafkaDirs(append([]string{filepath.Dir(request.Node.MetadataDir)}, request.Node.LogDirs...)...); err != nil {
		return outcome, err
	}
	if err := metaprops.CheckLevel(request.Node.LogDirs); err != nil {
		return outcome, err
	}
	logs, release, err := lockLogs(request.Node.LogDirs, request.Execute && request.BackupFile != "")
	if err != nil {
		return outcome, err
	}
	defer func() { err = errors.Join(err, release()) }()
	remains, err := salvage(request)
	if err != nil {
		return outcome, err
	}
	if outcome, err = chooseSource(request, remains, logs); err != nil {
		return outcome, err
	}
	cluster := outcome.Source.Image.Cluster()
	running, err := survey(ctx, cluster.ID, remains.Addresses, request.Node)
	if err != nil {
		return outcome, err
	}
	next := renewal{level: max(cluster.Level, remains.Identity.Level), added: request.Added, committed: remains.Committed, now: time.Now()}
	if request.BackupFile != "" {
		next.committed, next.startsEmpty = outcome.Source.Image.Version(), remains.Identity.Cluster == "" && len(logs) == 0
	}
	parent := cluster.Generation
	if remains.Identity.Cluster != "" && remains.Identity.Generation.Number >= parent.Number {
		parent = remains.Identity.Generation
	}
	for _, other := range running {
		if !parent.DescendsFrom(other.Generation) {
			return outcome, fmt.Errorf("the cluster has been recovered already: %s is of %s, and this broker of %s. A second recovery would split it; "+
				"start this broker to join the first, or recover on that one", other.Address, other.Generation, parent)
		}
		next.level = max(next.level, other.Levels.InForce)
	}
	next.generation = parent.Next(metadata.NewGenerationName())
	if outcome.Renewed, err = renew(outcome.Source, next); err != nil || !request.Execute {
		return outcome, err
	}
	remains.Metadata = outcome.Renewed
	outcome.Kept, err = remains.Recover(request.Node.MetadataDir)
	return outcome, err
}

// lockLogs keeps a broker from starting on the directories. Missing ones are made only if create is set.
func lockLogs(dirs []string, create bool) (logs []*storage.Log, release func() error, err error) {
	dirs = slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool {
		_, err := os.Stat(dir)
		return !create && errors.Is(err, fs.ErrNotExist)
	})
	if len(dirs) == 0 {
		return nil, func() error { return nil }, nil
	}
	store, err := storage.Open(storage.Options{Dirs: dirs})
	if err != nil {
		return nil, nil, err
	}
	return store.Logs(), func() error { return store.Close(0) }, nil
}

// salvage falls back on the enrolment for all but the node ID, which is lost with the store.
func salvage(request Request) (raftfsm.Remains, error) {
	remains, err := raftfsm.Salvage(request.Node.MetadataDir)
	switch damaged := errors.Is(err, raftfsm.ErrDamaged); {
	case damaged && request.BackupFile == "":
		return remains, fmt.Errorf("%w; recover on another broker, or restore a backup with --backup", err)
	case err != nil && !damaged, remains.Identity.Cluster != "":
		return remains, err
	}
	former, err := metaprops.Read(request.Node.LogDirs)
	if errors.Is(err, fs.ErrNotExist) {
		return remains, nil
	} else if err != nil {
		return remains, fmt.Errorf("the metadata store is lost, and %w; remove that file to go on without it", err)
	}
	former.Identity.Node = remains.Identity.Node
	remains.Identity, remains.Addresses = former.Identity, former.Addresses
	return remains, nil
}

func chooseSource(request Request, remains raftfsm.Remains, logs []*storage.Log) (outcome Outcome, err error) {
	dir, identity, own := request.Node.MetadataDir, remains.Identity, remains.Metadata
	outcome = Outcome{Source: own, Broker: identity.Broker}
	if request.BackupFile != "" {
		if outcome.Source, err = readBackup(request.BackupFile); err != nil {
			return outcome, err
		}
		outcome.OwnIsNewer = own.Image.Version() > outcome.Source.Image.Version()
	}
	image := outcome.Source.Image
	for _, log := range logs {
		if image.Partition(metadata.PartitionKey{Topic: log.ID().TopicID, Index: log.ID().Partition}) == nil {
			outcome.Strays = append(outcome.Strays, log.Dir())
		}
	}
	slices.Sort(outcome.Strays)
	switch id := image.Cluster().ID; {
	case id == "":
		err = fmt.Errorf("%s holds no metadata; recover on a broker that has its own, or restore a backup with --backup", dir)
	case identity.Cluster != "" && identity.Cluster != id:
		err = fmt.Errorf("the backup is of cluster %s, but this broker belongs to cluster %s", id, identity.Cluster)
	case image.RemovedBroker(identity.Node) != nil:
		err = fmt.Errorf("%s belongs to a broker that was removed from the cluster; recover on another", dir)
	case identity.Cluster == "" && len(logs) > 0 && len(outcome.Strays) == len(logs):
		err = fmt.Errorf("the backup has none of the partitions here, such as %s: it is of another cluster, or older than all of them", outcome.Strays[0])
	}
	return outcome, err
}

func readBackup(path string) (backup raftfsm.Backup, err error) {
	data, err := os.ReadFile(path)
	if err == nil {
		err = backup.UnmarshalBinary(data)
	}
	if err != nil {
		return backup, fmt.Errorf("cannot restore %s: %w", path, err)
	}
	return backup, nil
}
