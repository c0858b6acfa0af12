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
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/ids"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
	"github.com/ikada-io/ikada/storage"
)

// Request says where to recover, and from what.
type Request struct {
	Node config.Node
	// BackupFile is "" to go on from the broker's own metadata.
	BackupFile string
	// AddedBrokers lists brokers that joined after the metadata was taken, to be waited for like the others.
	AddedBrokers []int32
	Execute      bool
}

// Outcome is what a recovery does, or would do.
type Outcome struct {
	// Source is the metadata that is recovered, and Renewed what is made of it.
	Source, Recovered raftfsm.Backup
	// Broker is the ID that the directory has, or metadata.NoBroker.
	Broker int32
	// OwnIsNewer says that the backup replaces later metadata.
	OwnIsNewer bool
	// StrayDirs lists the directories here that Source has no partition for.
	StrayDirs []string
	// OldStoreDir is where the old store is, once it has been replaced.
	OldStoreDir string
}

// RecoverQuorum changes only what a broker's start would repair, unless the request says to execute.
func RecoverQuorum(ctx context.Context, request Request) (outcome Outcome, err error) {
	if err := storage.RefuseKafkaDirs(vfs.OS{}, append([]string{filepath.Dir(request.Node.MetadataDir)}, request.Node.LogDirs...)...); err != nil {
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
	offline, err := readOfflineState(request)
	if err != nil {
		return outcome, err
	}
	if outcome, err = chooseSource(request, offline, logs); err != nil {
		return outcome, err
	}
	cluster := outcome.Source.Image.Cluster()
	running, err := probeRunningBrokers(ctx, cluster.ID, offline.Addresses, request.Node)
	if err != nil {
		return outcome, err
	}
	next := newEpoch{level: max(cluster.Level, offline.Identity.Level), added: request.AddedBrokers, committed: offline.Committed, now: time.Now()}
	if request.BackupFile != "" {
		next.committed, next.startsEmpty = outcome.Source.Image.Version(), offline.Identity.Cluster == "" && len(logs) == 0
	}
	parent := cluster.Epoch
	if offline.Identity.Cluster != "" && offline.Identity.ClusterEpoch.Number >= parent.Number {
		parent = offline.Identity.ClusterEpoch
	}
	for _, other := range running {
		if !parent.DescendsFrom(other.ClusterEpoch) {
			return outcome, fmt.Errorf("the cluster has been recovered already: %s is of %s, and this broker of %s. A second recovery would split it; "+
				"start this broker to join the first, or recover on that one", other.Address, other.ClusterEpoch, parent)
		}
		next.level = max(next.level, other.Levels.InForce)
	}
	next.clusterEpoch = parent.Next(ids.NewClusterEpochName(env.OS().Rand))
	if outcome.Recovered, err = newEpochMetadata(outcome.Source, next); err != nil || !request.Execute {
		return outcome, err
	}
	offline.Metadata = outcome.Recovered
	outcome.OldStoreDir, err = offline.ReplaceStore(request.Node.MetadataDir)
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
	store, err := storage.Open(storage.Options{Dirs: dirs, FS: vfs.OS{}, Rand: env.OS().Rand})
	if err != nil {
		return nil, nil, err
	}
	return store.Logs(), func() error { return store.Close(0) }, nil
}

// readOfflineState falls back on the enrolment for all but the node ID, which is lost with the store.
func readOfflineState(request Request) (raftfsm.OfflineState, error) {
	offline, err := raftfsm.ReadOfflineState(request.Node.MetadataDir)
	switch damaged := errors.Is(err, raftfsm.ErrCorrupt); {
	case damaged && request.BackupFile == "":
		return offline, fmt.Errorf("%w; recover on another broker, or restore a backup with --backup", err)
	case err != nil && !damaged, offline.Identity.Cluster != "":
		return offline, err
	}
	former, err := metaprops.Read(request.Node.LogDirs)
	if errors.Is(err, fs.ErrNotExist) {
		return offline, nil
	} else if err != nil {
		return offline, fmt.Errorf("the metadata store is lost, and %w; remove that file to go on without it", err)
	}
	former.Identity.Node = offline.Identity.Node
	offline.Identity, offline.Addresses = former.Identity, former.Addresses
	return offline, nil
}

func chooseSource(request Request, offline raftfsm.OfflineState, logs []*storage.Log) (outcome Outcome, err error) {
	dir, identity, own := request.Node.MetadataDir, offline.Identity, offline.Metadata
	outcome = Outcome{Source: own, Broker: identity.Broker}
	if request.BackupFile != "" {
		if outcome.Source, err = readBackup(request.BackupFile); err != nil {
			return outcome, err
		}
		outcome.OwnIsNewer = own.Image.Version() > outcome.Source.Image.Version()
	}
	image := outcome.Source.Image
	for _, log := range logs {
		if image.Partition(metadata.TopicIDPartition{Topic: log.ID().TopicID, Partition: log.ID().Partition}) == nil {
			outcome.StrayDirs = append(outcome.StrayDirs, log.Dir())
		}
	}
	slices.Sort(outcome.StrayDirs)
	switch id := image.Cluster().ID; {
	case id == "":
		err = fmt.Errorf("%s holds no metadata; recover on a broker that has its own, or restore a backup with --backup", dir)
	case identity.Cluster != "" && identity.Cluster != id:
		err = fmt.Errorf("the backup is of cluster %s, but this broker belongs to cluster %s", id, identity.Cluster)
	case image.RemovedBroker(identity.Node) != nil:
		err = fmt.Errorf("%s belongs to a broker that was removed from the cluster; recover on another", dir)
	case identity.Cluster == "" && len(logs) > 0 && len(outcome.StrayDirs) == len(logs):
		err = fmt.Errorf("the backup has none of the partitions here, such as %s: it is of another cluster, or older than all of them", outcome.StrayDirs[0])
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
