// Package recovery implements quorum recovery (`ikada cluster recover`), for a cluster that has lost a
// majority of its Raft voters for good.
//
// [RecoverQuorum] runs on the data directory of one stopped broker. It takes that broker's own metadata
// or a backup, checks that no controller is running (probe.go), derives the metadata of a new cluster
// epoch (new_epoch.go), and installs a metadata store in which this broker is the only voter. When
// another broker of the cluster meets the new epoch, it sets its own store aside and joins.
//
// This package is not part of Ikada's promised Go API, and may change in any release. Only packages
// broker and broker/brokertest are promised.
package recovery

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/ikada-io/ikada/broker/internal/logdirs"
	"github.com/ikada-io/ikada/broker/internal/metaprops"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/ids"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/raftfsm"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

// Request says where to recover the quorum, and from what. Env, RaftBackend and Node are required.
type Request struct {
	Env         env.Env
	RaftBackend raftfsm.Backend
	Node        config.Node
	// BackupFile is the backup to restore, or "" to use the broker's own metadata.
	BackupFile string
	// AddedBrokers lists the brokers that joined after the metadata was saved. The new controller
	// waits for their reports of their logs, as it does for every other broker's.
	AddedBrokers []int32
	// Execute is false for a dry run.
	Execute bool
}

func (r Request) storeOptions() raftfsm.StoreOptions {
	return raftfsm.StoreOptions{Dir: r.Node.MetadataDir, Env: r.Env, Backend: r.RaftBackend}
}

// Outcome is what a quorum recovery did, or would do.
type Outcome struct {
	// Source is the metadata that the recovery starts from, and Recovered that of the new cluster epoch.
	Source, Recovered raftfsm.Backup
	// Broker is the data directory's broker ID, or metadata.NoBroker.
	Broker int32
	// OwnIsNewer says that the broker's own metadata is newer than the backup that replaces it.
	OwnIsNewer bool
	// StrayDirs lists this broker's partition directories for which Source has no partition.
	StrayDirs []string
	// OldStoreDir is where the old metadata store is kept, once it has been replaced.
	OldStoreDir string
}

// RecoverQuorum starts a new cluster epoch in a stopped broker's data directory. A dry run changes
// only what a start of the broker would repair anyway.
func RecoverQuorum(ctx context.Context, request Request) (outcome Outcome, err error) {
	if err := storage.RefuseKafkaDirs(request.Env.FS, append([]string{filepath.Dir(request.Node.MetadataDir)}, request.Node.LogDirs...)...); err != nil {
		return outcome, err
	}
	if err := metaprops.CheckLevel(request.Env.FS, request.Node.LogDirs); err != nil {
		return outcome, err
	}
	layout, err := logdirs.Find(logdirs.Options{Env: request.Env, RaftBackend: request.RaftBackend, Node: request.Node})
	if err != nil {
		return outcome, err
	}
	request.Node = layout.Node()
	logs, release, err := lockLogs(layout.StorageOptions(storage.Options{FS: request.Env.FS, Rand: request.Env.Rand}), request.Execute && request.BackupFile != "")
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
	running, err := probeRunningBrokers(ctx, request.Env, cluster.ID, offline.Addresses, request.Node)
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
	next.clusterEpoch = parent.Next(ids.NewClusterEpochName(request.Env.Rand))
	if outcome.Recovered, err = newEpochMetadata(outcome.Source, next); err != nil || !request.Execute {
		return outcome, err
	}
	offline.Metadata = outcome.Recovered
	// The probe takes seconds. A store on a bare mount point would be hidden once the disk is back.
	if err := layout.CheckStorePresent(); err != nil {
		return outcome, err
	}
	if outcome.OldStoreDir, err = offline.ReplaceStore(request.storeOptions()); err != nil {
		return outcome, err
	}
	return outcome, layout.CheckStorePresent()
}

// lockLogs opens the log directories, which keeps a broker from starting on them until release is
// called. It creates missing directories only if create is set.
func lockLogs(options storage.Options, create bool) (logs []*storage.Log, release func() error, err error) {
	options.Dirs = slices.DeleteFunc(options.Dirs, func(dir string) bool {
		_, err := options.FS.Size(dir)
		return !create && errors.Is(err, fs.ErrNotExist)
	})
	if len(options.Dirs) == 0 {
		return nil, func() error { return nil }, nil
	}
	manager, err := storage.Open(options)
	if err != nil {
		return nil, nil, err
	}
	return manager.Logs(), func() error { return manager.Close(0) }, nil
}

// readOfflineState reads the metadata store. If that is lost, it takes the identity and the addresses
// from the identity file, except for the node ID, which must not outlive the store.
func readOfflineState(request Request) (raftfsm.OfflineState, error) {
	offline, err := raftfsm.ReadOfflineState(request.storeOptions())
	switch corrupt := errors.Is(err, raftfsm.ErrCorrupt); {
	case corrupt && request.BackupFile == "":
		return offline, fmt.Errorf("%w; recover on another broker, or restore a backup with --backup", err)
	case err != nil && !corrupt, offline.Identity.Cluster != "":
		return offline, err
	}
	former, err := metaprops.Read(request.Env.FS, request.Node.LogDirs)
	if errors.Is(err, fs.ErrNotExist) {
		return offline, nil
	} else if err != nil {
		return offline, fmt.Errorf("the metadata store is lost, and %w; remove that file to go on without it", err)
	}
	former.Identity.Node = offline.Identity.Node
	offline.Identity, offline.Addresses = former.Identity, former.Addresses
	return offline, nil
}

// chooseSource picks the metadata to recover from, and checks that it fits this data directory.
func chooseSource(request Request, offline raftfsm.OfflineState, logs []*storage.Log) (outcome Outcome, err error) {
	dir, identity, own := request.Node.MetadataDir, offline.Identity, offline.Metadata
	outcome = Outcome{Source: own, Broker: identity.Broker}
	if request.BackupFile != "" {
		if outcome.Source, err = readBackup(request.Env.FS, request.BackupFile); err != nil {
			return outcome, err
		}
		outcome.OwnIsNewer = own.Image.Version() > outcome.Source.Image.Version()
	}
	image := outcome.Source.Image
	for _, log := range logs {
		if image.Partition(replication.KeyOf(log.ID())) == nil {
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

func readBackup(files vfs.FS, path string) (backup raftfsm.Backup, err error) {
	data, err := files.ReadAll(path)
	if err == nil {
		err = backup.UnmarshalBinary(data)
	}
	if err != nil {
		return backup, fmt.Errorf("cannot restore %s: %w", path, err)
	}
	return backup, nil
}
