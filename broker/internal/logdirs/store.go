package logdirs

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
	"github.com/ikada-io/ikada/storage"
)

// findStore decides which directory holds the metadata store, or gets a new one. It fails if the store
// may be in a directory that is absent: with a new store the broker would come back as another node, and
// the cluster would shut the real one out for good.
func (l *Layout) findStore() error {
	configured := l.storeDir
	found := slices.DeleteFunc(slices.Clone(l.dirs), func(d *dir) bool { return !d.inUse || !d.hasStore })
	recorded := l.firstDir(func(d *dir) bool { return d.inUse && d.member.HoldsMetadata })
	switch isChosen := configured != l.dirs[0]; { // Unless metadata.log.dir is set, the first is only a default.
	case isChosen && configured.hasStore:
	case isChosen && len(found) > 0:
		return fmt.Errorf("metadata.log.dir is %s, but this broker's metadata store is in %s; move %s* from there, or unset metadata.log.dir",
			configured.configured, found[0].configured, filepath.Base(l.options.Node.MetadataDir))
	case slices.Contains(found, recorded):
		l.storeDir = recorded
	case len(found) == 1 || slices.Contains(found, configured):
		l.storeDir = found[0]
	case len(found) > 1:
		return fmt.Errorf("%s and %s both hold a metadata store; set metadata.log.dir to the one that this broker last ran with",
			found[0].configured, found[1].configured)
	default:
		for _, m := range l.absent() {
			if m.HoldsMetadata {
				return l.storeIsAbsent(m)
			}
		}
		if !isChosen && recorded != nil {
			l.storeDir = recorded
		} else if first := l.firstDir(func(d *dir) bool { return d.inUse }); !isChosen && first != nil {
			l.storeDir = first
		}
	}
	if !l.storeDir.inUse {
		return l.storeIsAbsent(l.storeDir.member)
	}
	return nil
}

func (l *Layout) storeIsAbsent(m *member) error {
	remedy := "Bring it back, and start again"
	if l.firstDir(func(d *dir) bool { return d.path == m.Path }) == nil {
		remedy = fmt.Sprintf("Name it again, or move %s* into another of the broker's directories",
			filepath.Join(m.Path, filepath.Base(l.options.Node.MetadataDir)))
	}
	return fmt.Errorf("the directory %s holds this broker's metadata store, and cannot be used: %s. %s. If its data is gone for good, run %s; "+
		"the broker then copies the metadata from the other brokers, or needs a backup if there are none", m.Path, l.whyAbsent(m), remedy, l.forgetCommand(m.Path))
}

// checkNoLogIsLeftOut fails if a log directory with logs in it is kept only for its metadata store.
func (l *Layout) checkNoLogIsLeftOut() error {
	if d := l.storeDir; !d.holdsLogs && d.member.HoldsLogs {
		if logs, _ := storage.FindOfflineLogs(l.options.Env.FS, d.path); len(logs) > 0 {
			return fmt.Errorf("log.dirs no longer names %s, which still holds logs such as %s; name it again, and empty it with 'ikada broker dirs empty' first",
				d.configured, filepath.Base(logs[0].Dir))
		}
	}
	return nil
}

// checkFirstStart protects the directories of a binary that wrote no IDs. It has no list to go by, so it
// takes a blank directory for a bare mount point if the metadata store or some log is nowhere to be found.
func (l *Layout) checkFirstStart() error {
	blank := l.firstDir(func(d *dir) bool { return d.isBlank() && !l.isForgotten(d.path) })
	if l.hadList || blank == nil || l.firstDir(func(d *dir) bool { return !d.isBlank() }) == nil {
		return nil
	}
	lacking := "the metadata store"
	if l.storeDir.hasStore {
		if lacking = l.firstLackingLog(); lacking == "" {
			return nil
		}
	}
	return fmt.Errorf("the directory %s is empty, and %s is in none of the others, so its disk may not be mounted. Mount it, and start again. "+
		"If its data is gone for good, or it never had any, run %s", blank.path, lacking, l.forgetCommand(blank.path))
}

// firstLackingLog names a replica that the stored metadata gives this broker, and that has no log.
func (l *Layout) firstLackingLog() string {
	node := l.Node()
	state, err := raftfsm.ReadOfflineState(raftfsm.StoreOptions{Dir: node.MetadataDir, Env: l.options.Env, Backend: l.options.RaftBackend})
	if err != nil {
		return "" // The start reports or repairs this.
	}
	held := map[metadata.TopicIDPartition]bool{}
	for _, path := range node.LogDirs {
		logs, _ := storage.FindOfflineLogs(l.options.Env.FS, path) // A blank directory has none.
		for _, log := range logs {
			if topic := state.Metadata.Image.TopicNamed(log.Topic); topic != nil {
				held[metadata.TopicIDPartition{Topic: topic.ID, Partition: log.Partition}] = true
			}
		}
	}
	for p := range state.Metadata.Image.Partitions() {
		if slices.Contains(p.OriginalReplicas(), state.Identity.Broker) && !held[p.Key] {
			return fmt.Sprintf("the log of %s-%d", state.Metadata.Image.Topic(p.Key.Topic).Name, p.Key.Partition)
		}
	}
	return ""
}
