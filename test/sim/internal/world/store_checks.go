//go:build sim

package world

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/metadata"
)

// The world reads a store's manifests with code of its own, so that it does not share a mistake of the broker's.

const (
	snapshotsDir = "snapshots/"
	// keptSnapshots is the newest, and one to fall back on.
	keptSnapshots = 2
)

// objectList is a manifest or a page.
type objectList struct {
	Name  string             `cbor:"1,keyasint"`
	Log   metadata.RemoteLog `cbor:"2,keyasint"`
	Pages []struct {
		_                                     struct{} `cbor:",toarray"`
		Name                                  string
		Base, End, Count, Bytes, MaxTimestamp int64
	} `cbor:"3,keyasint"`
	Segments []listedSegment `cbor:"4,keyasint"`
}

type listedSegment struct {
	_          struct{} `cbor:",toarray"`
	Name       string
	Base, End  int64
	Tail       bool
	UploadedAt int64
	Chunks     [][]int64
}

// noteSnapshot remembers the metadata of a snapshot that is being sent, since the world cannot decrypt that. The name
// has the version, which the broker has nearly always still got.
func (s *Store) noteSnapshot(key string, p *Process) {
	if image := p.Parts.Image(); strings.HasPrefix(key, fmt.Sprintf("%s%010d-%020d-", snapshotsDir, image.Cluster().Epoch.Number, image.Version())) {
		s.snapshots[key] = image
	}
}

func (s *Store) snapshotKeys() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.objects)), func(key string) bool { return !strings.HasPrefix(key, snapshotsDir) })
}

// requireNeeded requires every object to exist that the newest metadata or the newest snapshot leads to.
func (s *Store) requireNeeded() {
	s.reach(s.w.Image(), "the metadata")
	if keys := s.snapshotKeys(); len(keys) > 0 && s.snapshots[keys[len(keys)-1]] != nil {
		s.w.Count("a snapshot's objects are checked")
		s.reach(s.snapshots[keys[len(keys)-1]], keys[len(keys)-1])
	}
}

// reach returns the objects that some metadata leads to, and requires them to exist.
func (s *Store) reach(image *metadata.Image, whose string) map[string]bool {
	reached := map[string]bool{}
	for log := range image.RemoteLogs() {
		if log.ClusterEpoch.Number < image.Cluster().Epoch.Number {
			continue // A quorum recovery may have set the record back, and its leader has yet to catch up with the store.
		}
		refs := log.Copy.Manifests
		if log.SetAside != nil {
			refs = slices.Concat(refs, log.SetAside.Manifests)
		}
		for _, ref := range refs {
			if image.RemoteStore(ref.Store).URL == s.URL {
				s.segmentsOf(fmt.Sprintf("topics/%s/%d/", ref.Topic, log.Key.Partition), ref.Name, func(key string) {
					s.w.Require(s.objects[key] != nil, "an object is missing", "%s needs %s", whose, key)
					reached[key] = true
				})
			}
		}
	}
	return reached
}

// segmentsOf returns what a manifest or a page lists. It gives each object to visit, before it reads that.
func (s *Store) segmentsOf(dir, name string, visit func(key string)) (all []listedSegment) {
	visit(dir + name)
	list := s.lists[dir+name]
	if list == nil {
		list = new(objectList)
		err := frame.Open(s.objects[dir+name], list)
		s.w.Require(err == nil, "a manifest cannot be read", "%s%s: %v", dir, name, err)
		s.lists[dir+name] = list
	}
	for _, page := range list.Pages {
		s.w.Count("a manifest has a page")
		all = append(all, s.segmentsOf(dir, page.Name, visit)...)
	}
	for _, segment := range list.Segments {
		visit(dir + segment.Name)
	}
	return append(all, list.Segments...)
}

// RequireExact requires the store of a cluster at rest to hold all of each partition, and nothing else.
func (s *Store) RequireExact() {
	w := s.w
	image := w.Image()
	reached, snapshots := s.reach(image, "the metadata"), s.snapshotKeys()
	w.Require(len(snapshots) > 0 && len(snapshots) <= keptSnapshots, "a store has too many snapshots, or none", "%v", snapshots)
	for _, key := range slices.Sorted(maps.Keys(s.objects)) {
		w.Require(reached[key] || key == "owner" || slices.Contains(snapshots, key), "a sweep leaves an orphan", "%s", key)
	}
	for _, m := range w.Members() {
		for _, log := range m.Process.Parts.Logs().Logs() {
			if key := keyOf(log); image.Partition(key).Leader == m.ID && !internaltopic.Is(nameOf(log).Topic) && log.LogEndOffset() > 0 {
				problem := s.gapIn(image.RemoteLog(key), log.LogStartOffset(), log.LogEndOffset(), w.observedPartition(key).state.Compacted)
				w.Require(problem == "", "the store lacks records", "%s: %s", nameOf(log), problem)
			}
		}
	}
}

// gapIn says how a partition's copy falls short of a log with the given offsets, or returns "".
func (s *Store) gapIn(log *metadata.RemoteLog, start, end int64, compacted bool) string {
	switch {
	case log == nil && start == end:
		return ""
	case log == nil || log.Copy.End != end || log.Copy.Start > start && !log.Tiered || len(log.Copy.Manifests) > 1:
		return fmt.Sprintf("the log runs from %d to %d, and its record is %+v", start, end, log)
	}
	next := log.Copy.Start
	for _, ref := range log.Copy.Manifests {
		for _, segment := range s.segmentsOf(fmt.Sprintf("topics/%s/%d/", ref.Topic, log.Key.Partition), ref.Name, func(string) {}) {
			switch {
			case segment.Tail || segment.End <= log.Copy.Start:
				return fmt.Sprintf("nothing needs %s, and the record is %+v", segment.Name, log)
			case segment.Base > next && !compacted:
				return fmt.Sprintf("no segment has offset %d, and the record is %+v", next, log)
			}
			next = segment.End
		}
	}
	if next < end && !compacted {
		return fmt.Sprintf("the segments end at %d, and the record is %+v", next, log)
	}
	return ""
}
