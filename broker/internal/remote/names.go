package remote

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/ikada-io/ikada/metadata"
)

// TopicsDir holds a directory for each topic ID, with one for each partition in it.
const TopicsDir = "topics"

// The endings of a partition's objects.
const (
	segmentSuffix  = ".log"
	pageSuffix     = ".page"
	manifestSuffix = ".manifest"
)

// place is the directory of one partition in one store.
type place struct {
	store uint64
	key   metadata.TopicIDPartition
}

func placeOf(ref metadata.RemoteManifest, partition int32) place {
	return place{ref.Store, metadata.TopicIDPartition{Topic: ref.Topic, Partition: partition}}
}

func (p place) dir() string { return fmt.Sprintf("%s/%s/%d", TopicsDir, p.key.Topic, p.key.Partition) }

func (p place) path(name string) string { return p.dir() + "/" + name }

// newName sorts by epoch, then by version of the record, and then by serial.
func newName(leaderEpoch int32, version int64, serial uint64, suffix string) string {
	return fmt.Sprintf("%010d-%012d-%016x%s", leaderEpoch, version, serial, suffix)
}

// serials numbers the objects of one leader epoch. A failed round may leave a manifest for the same version as the
// next round's, and whoever looks for the newest must find the later one.
type serials struct{ count uint32 }

// next has a random half, so that a copy of the cluster does not overwrite an object.
func (s *serials) next(random uint64) uint64 {
	s.count++
	return uint64(s.count)<<32 | random>>32
}

// isLater reports whether an object was written for a later version of the record than another.
func isLater(name, other string) bool {
	const prefix = len("0123456789-012345678901")
	return name[:min(len(name), prefix)] > other[:min(len(other), prefix)]
}

// objectName matches a name from newName, and what an interrupted upload may have added to it.
var objectName = regexp.MustCompile(`^(\d{10})-\d{12}-[0-9a-f]{16}(\.log|\.page|\.manifest)([.\w-]*)$`)

// epochOf returns the leader epoch in an object's name. It reports false for a name that Ikada does not give.
func epochOf(name string) (int64, bool) {
	parts := objectName.FindStringSubmatch(name)
	if parts == nil {
		return 0, false
	}
	epoch, err := strconv.ParseInt(parts[1], 10, 64)
	return epoch, err == nil
}

// isName reports whether name is that of a complete object of one kind. Such a name stays within its directory.
func isName(name, suffix string) bool {
	parts := objectName.FindStringSubmatch(name)
	return parts != nil && parts[2] == suffix && parts[3] == ""
}
