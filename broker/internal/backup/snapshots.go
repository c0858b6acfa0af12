package backup

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/ikada-io/ikada/broker/internal/remote"
	"github.com/ikada-io/ikada/internal/objectstore"
	"github.com/ikada-io/ikada/metadata"
)

// snapshotsDir holds the snapshots, whose names sort in the order in which they were taken.
const snapshotsDir = "snapshots"

// snapshotName matches a name from newSnapshotName, and what an interrupted upload may have added to it.
var snapshotName = regexp.MustCompile(`^\d{10}-\d{20}-[0-9a-f]{16}([.\w-]*)$`)

func newSnapshotName(image *metadata.Image, random uint64) string {
	return fmt.Sprintf("%010d-%020d-%016x", image.Cluster().Epoch.Number, image.Version(), random)
}

func snapshotPath(name string) string { return snapshotsDir + "/" + name }

// listing is what a look at a store's snapshots has found.
type listing struct {
	// complete names the snapshots, oldest first, and leftovers what interrupted uploads have left.
	complete, leftovers []string
	// newest is the newest that can be read, or nil. damaged has those that come after it.
	newest  *snapshot
	damaged []damagedSnapshot
}

type damagedSnapshot struct {
	name string
	// cause names the object too.
	cause error
}

func (d damagedSnapshot) String() string { return d.cause.Error() }

// maxRelistings is how often a reader starts again because the writer has deleted a snapshot that it had listed.
const maxRelistings = 10

// findNewest lists a store's snapshots, and reads the newest that is intact. It does not download known again, which
// may be nil.
func (s *Service) findNewest(ctx context.Context, store objectstore.Store, unlock unlock, known *snapshot) (found listing, err error) {
	for range maxRelistings {
		if found, err = s.tryFindNewest(ctx, store, unlock, known); !errors.Is(err, objectstore.ErrNotFound) {
			break
		}
	}
	return found, err
}

func (s *Service) tryFindNewest(ctx context.Context, store objectstore.Store, unlock unlock, known *snapshot) (found listing, err error) {
	entries, err := store.List(ctx, snapshotsDir)
	for _, e := range entries {
		if parts := snapshotName.FindStringSubmatch(e.Name); parts != nil && parts[1] == "" {
			found.complete = append(found.complete, e.Name)
		} else if parts != nil {
			found.leftovers = append(found.leftovers, e.Name)
		}
	}
	for _, name := range slices.Backward(found.complete) {
		if known != nil && name == known.Name {
			found.newest = known
			break
		}
		loaded, err := s.download(ctx, store, name, unlock)
		if errors.Is(err, remote.ErrDamaged) {
			found.damaged = append(found.damaged, damagedSnapshot{name, err})
			continue
		} else if err != nil {
			return found, err
		}
		found.newest = loaded
		break
	}
	return found, err
}

func (s *Service) download(ctx context.Context, store objectstore.Store, name string, unlock unlock) (*snapshot, error) {
	return remote.DownloadChecked(snapshotPath(name),
		func() ([]byte, error) { return store.Get(ctx, snapshotPath(name), maxSnapshotBytes) },
		func(data []byte) (*snapshot, error) {
			s.downloaded.Add(int64(len(data)))
			return openSnapshot(name, data, unlock)
		})
}

// conflictWith says why another cluster must have written a snapshot. It is empty if the snapshot is in the past of
// the Image, which must have caught up after the snapshot was listed.
func (s *snapshot) conflictWith(image *metadata.Image) string {
	epoch := image.Cluster().Epoch
	if epoch.DescendsFrom(s.Content.Epoch) && !s.History.DivergesFrom(image.History()) && (epoch != s.Content.Epoch || s.History.Version <= image.Version()) {
		return ""
	}
	return fmt.Sprintf("a copy of this cluster writes there, or did before this one was brought back from older disks: %s has changes that this cluster never made",
		snapshotPath(s.Name))
}
