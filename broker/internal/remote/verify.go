package remote

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/objectstore"
	"github.com/ikada-io/ikada/metadata"
)

// parallelChecks is how many chunks one call of Verify downloads at once.
const parallelChecks = 4

// Verified is the outcome of a call of Verify.
type Verified struct {
	Segments, Bytes int64
	// Next is the offset to go on from. It is the copy's TailEnd once all has been checked.
	Next   int64
	Faults []Fault
}

// Fault is a range of offsets that cannot be read, because an object is missing or damaged.
type Fault struct {
	From, To int64
	Err      error
}

// isFault tells a fault of an object from a failure to reach the store.
func isFault(err error) bool {
	return errors.Is(err, ErrDamaged) || errors.Is(err, objectstore.ErrNotFound)
}

// Verify downloads a partition's copy from an offset on, past the caches, and checks every batch. It stops after the
// segment at which enough returns true.
func (s *Service) Verify(ctx context.Context, key metadata.TopicIDPartition, stored metadata.RemoteCopy, from int64, enough func() bool) (Verified, error) {
	v := verification{service: s, ctx: ctx, Verified: Verified{Next: max(from, stored.Start)}}
	for i, ref := range stored.Manifests {
		to := ref.End
		if i == len(stored.Manifests)-1 {
			to = stored.TailEnd
		}
		if v.Next >= to {
			continue
		}
		if finished, err := v.checkManifest(key, ref, to, enough); !finished || err != nil {
			return v.Verified, err
		}
		v.Next = to
	}
	v.Next = stored.TailEnd
	return v.Verified, nil
}

type verification struct {
	Verified
	service *Service
	ctx     context.Context
}

// note records a fault, and returns any other error.
func (v *verification) note(from, to int64, err error) error {
	if !isFault(err) {
		return err
	}
	v.Faults = append(v.Faults, Fault{from, to, err})
	return nil
}

func (v *verification) checkManifest(key metadata.TopicIDPartition, ref metadata.RemoteManifest, to int64, enough func() bool) (finished bool, err error) {
	src := v.service.sourceOf(waiter{}, key, ref)
	m, _, err := v.service.downloadManifest(v.ctx, src.place, ref.Name)
	if src.inherited && errors.Is(err, objectstore.ErrNotFound) {
		if newer, failure := v.service.newestManifest(v.ctx, src.place); src.isSucceededBy(newer) || failure != nil {
			m, err = newer, failure
		}
	}
	if err != nil {
		return true, v.note(v.Next, to, err)
	}
	if c := m.Log.Copy; m.Name != ref.Name && (v.Next < c.Start || to > c.TailEnd) {
		v.Faults = append(v.Faults, Fault{v.Next, to, errDeletedAtSource(src.place, c)})
	}
	load := func(p page) ([]segment, error) {
		listed, _, err := v.service.downloadManifest(v.ctx, src.place, p.Name)
		if err != nil {
			return nil, v.note(p.Base, p.End, err)
		}
		return listed.Segments, nil
	}
	var failure error
	finished, err = m.walk(load, walk{from: v.Next, to: to, tails: true, visit: func(seg segment) bool {
		if failure = v.note(seg.Base, seg.End, v.checkSegment(src.place, seg)); failure != nil {
			return false
		}
		v.Segments, v.Bytes, v.Next = v.Segments+1, v.Bytes+seg.size(), min(seg.End, to)
		return !enough()
	}})
	return finished, errors.Join(err, failure)
}

func (v *verification) checkSegment(at place, seg segment) error {
	var checks errgroup.Group
	checks.SetLimit(parallelChecks)
	for i := range seg.Chunks {
		checks.Go(func() error { return v.checkChunk(at, seg, i) })
	}
	return checks.Wait()
}

func (v *verification) checkChunk(at place, seg segment, index int) error {
	c, err := v.service.downloadChunk(v.ctx, at, seg, index)
	if err != nil {
		return err
	}
	defer recycleBuffer(c.all)
	for rest := batch.Batch(c.batches); len(rest) > 0; rest = rest[rest.Size():] {
		if !rest[:rest.Size()].ChecksumValid() {
			return fmt.Errorf("%s: %w: the batch at offset %d fails its CRC check", at.path(seg.Name), ErrDamaged, rest.BaseOffset())
		}
	}
	return nil
}
