package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ikada-io/ikada/internal/objectstore"
	"github.com/ikada-io/ikada/metadata"
)

// maxReadAhead is how many chunks are downloaded ahead of a sequential reader, who begins with one.
const maxReadAhead = 16

// errSuperseded means that an inherited manifest has been replaced, and that the read must start again.
var errSuperseded = errors.New("the manifest has been replaced")

// source reads, through the caches, the objects that one manifest lists.
type source struct {
	service *Service
	waiter
	place
	// name is that of the manifest in the partition's record.
	name    string
	lineage int32
	// inherited means that the objects are another topic's or another cluster's. If that still runs, it replaces them.
	inherited bool
}

// successor is the manifest that has taken the place of an inherited one. Its records start at start.
type successor struct {
	name  string
	start int64
}

func (s *Service) sourceOf(w waiter, key metadata.TopicIDPartition, ref metadata.RemoteManifest) source {
	return source{s, w, placeOf(ref, key.Partition), ref.Name, ref.Lineage, !isOwn(s.Image().OwnStore(), key, ref)}
}

// isOwn reports whether a manifest is one that the partition's leaders write to a store, which may be nil.
func isOwn(store *metadata.RemoteStore, key metadata.TopicIDPartition, ref metadata.RemoteManifest) bool {
	return store != nil && ref.Store == store.ID && ref.Topic == key.Topic
}

func (src source) successor() (successor, bool) {
	found, _ := src.service.successors.Load(cacheKey{place: src.place, name: src.name})
	next, ok := found.(successor)
	return next, ok
}

// isSucceededBy reports whether m, which may be nil, is a later manifest of the same records.
func (src source) isSucceededBy(m *manifest) bool {
	return m != nil && m.Name > src.name && m.Log.Lineage == src.lineage
}

// manifest returns the manifest, or its successor.
func (src source) manifest() (*manifest, error) {
	if next, ok := src.successor(); ok {
		return src.list(next.name)
	}
	return src.list(src.name)
}

func (src source) page(p page) ([]segment, error) {
	m, err := src.list(p.Name)
	if err != nil {
		return nil, err
	}
	return m.Segments, nil
}

// decodedSize estimates the memory of a manifest from its stored size.
func decodedSize(data []byte) int64 { return 3 * int64(len(data)) }

func (src source) list(name string) (*manifest, error) {
	s, key := src.service, cacheKey{place: src.place, name: name}
	e, err := s.manifests.get(src.waiter, key, 0, func(ctx context.Context) (*manifest, int64, error) {
		m, size, err := s.downloadManifest(ctx, src.place, name)
		return m, size, src.afterDownload(ctx, key, err)
	})
	if err != nil {
		return nil, err
	}
	defer e.Release()
	return e.value, nil
}

func (s *Service) downloadManifest(ctx context.Context, at place, name string) (*manifest, int64, error) {
	store, err := s.storeOf(at.store)
	if err != nil {
		return nil, 0, err
	}
	if !isName(name, manifestSuffix) && !isName(name, pageSuffix) {
		return nil, 0, fmt.Errorf("%w: %.100q is not the name of a manifest", ErrDamaged, name)
	}
	var size int64
	m, err := DownloadChecked(at.path(name),
		func() ([]byte, error) { return store.Get(ctx, at.path(name), maxManifestBytes) },
		func(data []byte) (*manifest, error) {
			s.counters.downloaded.Add(int64(len(data)))
			size = decodedSize(data)
			return decodeManifest(name, data)
		})
	if err != nil {
		return nil, 0, err
	}
	return m, size, nil
}

// chunk returns one of a segment's chunks, which the caller must Release.
func (src source) chunk(seg segment, index int) (*entry[contents], error) {
	key, load := src.chunkDownload(seg, index)
	return src.service.chunks.get(src.waiter, key, memoryFor(seg.Chunks[index].size()), load)
}

func (src source) chunkDownload(seg segment, index int) (cacheKey, download[contents]) {
	key := cacheKey{src.place, seg.Name, seg.position(index)}
	return key, func(ctx context.Context) (contents, int64, error) {
		c, err := src.service.downloadChunk(ctx, src.place, seg, index)
		return c, int64(cap(c.all)), src.afterDownload(ctx, key, err)
	}
}

// eachChunk visits the chunks that may have an offset from one to another, until visit returns false.
func (src source) eachChunk(m *manifest, from, to int64, tails bool, visit func(seg segment, index int) bool) (finished bool, err error) {
	return m.walk(src.page, walk{from: from, to: to, tails: tails, visit: func(seg segment) bool {
		base := seg.Base
		for i, c := range seg.Chunks {
			if c.End > from && base < min(to, seg.End) && !visit(seg, i) {
				return false
			}
			base = c.End
		}
		return true
	}})
}

// readAhead starts the downloads that follow a chunk which ends at from, if this is its first read. Each such chunk
// doubles their number, so only a sequential reader gets many.
func (src source) readAhead(m *manifest, read *entry[contents], from, to int64, tails bool) {
	left := read.takeReadAhead()
	if left == 0 {
		return
	}
	next := min(2*left, maxReadAhead)
	src.waiter = waiter{wake: func() {}}
	// An error is met again by the read that needs the page.
	_, _ = src.eachChunk(m, from, to, tails, func(seg segment, index int) bool {
		key, load := src.chunkDownload(seg, index)
		left--
		return src.service.chunks.prefetch(key, memoryFor(seg.Chunks[index].size()), next, load) && left > 0
	})
}

// afterDownload looks for a newer manifest if an inherited object is missing, and notes the outcome for the status.
func (src source) afterDownload(ctx context.Context, key cacheKey, err error) error {
	if src.inherited && errors.Is(err, objectstore.ErrNotFound) {
		known, _ := src.successor()
		if m, failure := src.service.newestManifest(ctx, src.place); failure != nil {
			err = failure
		} else if src.isSucceededBy(m) && m.Name > known.name {
			src.service.successors.Store(cacheKey{place: src.place, name: src.name}, successor{m.Name, m.Log.Copy.Start})
			return errSuperseded
		}
	}
	if ctx.Err() == nil {
		src.service.noteDownload(key, err)
	}
	return err
}

// newestManifest returns the last intact manifest in a directory, or nil. All that it lists was uploaded before it.
func (s *Service) newestManifest(ctx context.Context, at place) (*manifest, error) {
	store, err := s.storeOf(at.store)
	if err != nil {
		return nil, err
	}
	entries, err := store.List(ctx, at.dir())
	for _, e := range slices.Backward(entries) {
		if !isName(e.Name, manifestSuffix) {
			continue
		}
		if m, _, err := s.downloadManifest(ctx, at, e.Name); !errors.Is(err, ErrDamaged) {
			return m, err
		}
	}
	return nil, err
}

// walkCopy visits a partition's manifests that have stable segments in a range of offsets. The range that visit is given
// is the part that its manifest answers for. draft is nil, or a manifest that log names and that is not stored yet.
func (s *Service) walkCopy(
	w waiter, log *metadata.RemoteLog, draft *manifest, from, to int64, visit func(src source, m *manifest, from, to int64) (bool, error),
) (err error) {
	from = max(from, log.Copy.Start)
	for _, ref := range log.Copy.Manifests {
		end := min(ref.End, to)
		if from >= end {
			continue
		}
		src, m := s.sourceOf(w, log.Key, ref), draft
		if draft == nil || draft.Name != ref.Name {
			if m, err = src.manifest(); err != nil {
				return err
			}
		}
		if c := m.Log.Copy; m.Name != ref.Name && (from < c.Start || end > c.End) {
			return errDeletedAtSource(src.place, c)
		}
		if more, err := visit(src, m, from, end); !more || err != nil {
			return err
		}
		from = end
	}
	return nil
}

func errDeletedAtSource(at place, left metadata.RemoteCopy) error {
	return fmt.Errorf("the cluster that made the backup has deleted offsets of %s since, and now has only %d to %d", at.dir(), left.Start, left.End-1)
}
