package backup

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/broker/internal/remote"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/objectstore"
	"github.com/ikada-io/ikada/metadata"
)

const (
	// A page ends after pageTime, or a quarter of the request's time if that is less, or with pageFaults faults.
	pageTime   = 20 * time.Second
	pageFaults = 1000
	// parallelCopies is how many partitions are checked at once.
	parallelCopies = 4
	// maxRechecks is how often a fault is looked at again because its partition's copy has changed.
	maxRechecks = 5
)

// cursor is a verification's position. Each page starts from the snapshot that is then the newest.
type cursor struct {
	// Pending has the copies that are to be checked first. Then come all after Last, unless Limited is set.
	Pending []position `cbor:"1,keyasint,omitempty"`
	Last    *position  `cbor:"2,keyasint,omitempty"`
	Limited bool       `cbor:"3,keyasint,omitempty"`
	// Suspects had a fault in an earlier verification, and have had none in this one so far.
	Suspects []metadata.TopicIDPartition `cbor:"4,keyasint,omitempty"`
}

// position is an offset in a partition's copy, or in the one that has been set aside.
type position struct {
	Key      metadata.TopicIDPartition `cbor:"1,keyasint"`
	SetAside bool                      `cbor:"2,keyasint,omitempty"`
	Offset   int64                     `cbor:"3,keyasint,omitempty"`
}

// compare ignores the offsets.
func (p position) compare(other position) int {
	if p.Key != other.Key || p.SetAside == other.SetAside {
		return p.Key.Compare(other.Key)
	} else if p.SetAside {
		return 1
	}
	return -1
}

// storedCopy is a copy that a snapshot has.
type storedCopy struct {
	position
	topic   string
	deleted bool
	copy    metadata.RemoteCopy
}

// copiesOf lists, in order, all that a restore from a snapshot may read.
func copiesOf(s *snapshot) (copies []storedCopy) {
	for topic, deleted := range s.Content.allTopics {
		for _, log := range topic.Logs {
			if deleted != nil && deleted.Purging {
				break
			}
			copies = append(copies, storedCopy{position{Key: log.Key}, topic.Name, deleted != nil, log.Copy})
			if log.SetAside != nil {
				copies = append(copies, storedCopy{position{Key: log.Key, SetAside: true}, topic.Name, true, *log.SetAside})
			}
		}
	}
	slices.SortFunc(copies, func(a, b storedCopy) int { return a.compare(b.position) })
	return copies
}

func findCopy(copies []storedCopy, at position) (int, bool) {
	return slices.BinarySearchFunc(copies, at, func(c storedCopy, at position) int { return c.compare(at) })
}

// copyFault is a fault, with the copy that it was found in.
type copyFault struct {
	remote.Fault
	in storedCopy
}

// verification is the work on one page.
type verification struct {
	*Service
	objects objectstore.Store
	unlock  unlock
	newest  *snapshot
	copies  []storedCopy

	// mu guards the rest while copies are checked.
	mu      sync.Mutex
	result  admin.CheckedBackup
	faults  []copyFault
	pending []position
}

// Verify reads a part of the store back, starting from the newest snapshot and with the keys that a restore would use.
func (s *Service) Verify(ctx context.Context, check admin.BackupCheck) (admin.CheckedBackup, error) {
	at, err := parseCursor(check)
	if err != nil {
		return admin.CheckedBackup{}, err
	}
	v, err := s.beginVerification(ctx, len(check.Cursor) == 0)
	if err == nil && v.newest != nil {
		own := s.Cluster.Image().OwnStore()
		if len(check.Cursor) == 0 {
			at.Suspects = suspectsOf(own, at)
		}
		if err = v.checkPage(ctx, at); err == nil {
			err = v.confirmFaults(ctx)
		}
		if err == nil {
			err = s.recordDamage(ctx, own.ID, at.Suspects, &v.result)
		}
	}
	if err != nil {
		return admin.CheckedBackup{}, forClient(err)
	}
	return v.result, nil
}

func parseCursor(check admin.BackupCheck) (at cursor, err error) {
	if len(check.Cursor) > 0 {
		if err := frame.Open(check.Cursor, &at); err != nil {
			return at, refusal("the cursor cannot be read: %v", err)
		}
		return at, nil
	}
	keys, err := parsePartitions(check.Only)
	for _, key := range keys {
		at.Pending = append(at.Pending, position{Key: key})
	}
	at.Limited = check.Limited
	return at, err
}

func (s *Service) beginVerification(ctx context.Context, isFirstPage bool) (*verification, error) {
	image, err := s.caughtUp(ctx)
	own := image.OwnStore()
	if err != nil || own == nil {
		return nil, cmp.Or(err, checkLevel(image), errNoStore)
	}
	keys, err := s.sealingKeys()
	if err != nil {
		return nil, err
	}
	if err := s.Remote.CheckOwner(ctx, own, 0); err != nil {
		return nil, err
	}
	v := &verification{Service: s, unlock: withOperatorKeys(keys), result: admin.CheckedBackup{Store: own.URL, Faults: []admin.BackupFault{}}}
	if v.objects, err = s.Remote.StoreAt(own.URL); err != nil {
		return nil, err
	}
	found, err := v.reload(ctx)
	if err != nil {
		return nil, err
	}
	if isFirstPage || found.newest == nil {
		for _, cause := range snapshotFaults(found, own) {
			v.result.Faults = append(v.result.Faults, admin.BackupFault{Cause: cause})
		}
	}
	if found.newest != nil {
		v.result.SnapshotAt = found.newest.At
	}
	return v, nil
}

// snapshotFaults compares what a store has with what its record, taken earlier, says.
func snapshotFaults(found listing, own *metadata.RemoteStore) (causes []string) {
	for _, damaged := range found.damaged {
		causes = append(causes, damaged.String())
	}
	switch {
	case own.Conflict != "":
		causes = append(causes, "this is not a backup of the cluster as it is, because "+own.Conflict)
	case len(causes) > 0:
	case found.newest == nil:
		causes = append(causes, "the store has no snapshot, so nothing can be restored")
	case found.newest.History.Version < own.SnapshotVersion:
		causes = append(causes, "the newest snapshot is missing")
	}
	return causes
}

func (v *verification) reload(ctx context.Context) (listing, error) {
	found, err := v.findNewest(ctx, v.objects, v.unlock, v.newest)
	if err == nil && found.newest != nil && found.newest != v.newest {
		v.newest, v.copies = found.newest, copiesOf(found.newest)
		// The snapshot may name a store that this broker has not heard of yet.
		_, err = v.caughtUp(ctx)
	}
	return found, err
}

func (v *verification) checkPage(ctx context.Context, at cursor) error {
	limit := pageTime
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/4)
	}
	began := time.Now()
	enough := func() bool {
		v.mu.Lock()
		defer v.mu.Unlock()
		return time.Since(began) >= limit || len(v.faults) >= pageFaults
	}
	checks, ctx := errgroup.WithContext(ctx)
	checks.SetLimit(parallelCopies)
	more := true
	for first := true; more && ctx.Err() == nil && (first || !enough()); first = false {
		var next storedCopy
		if next, more = v.advance(&at); more {
			checks.Go(func() error { return v.checkCopy(ctx, next, enough) })
		}
	}
	err := checks.Wait()
	if at.Pending = append(v.pending, at.Pending...); more || len(at.Pending) > 0 {
		v.result.Cursor = frame.Seal(at)
	}
	return err
}

// advance moves a cursor past the next copy that is to be checked, and returns that.
func (v *verification) advance(at *cursor) (next storedCopy, more bool) {
	for len(at.Pending) > 0 {
		wanted := at.Pending[0]
		at.Pending = at.Pending[1:]
		if i, found := findCopy(v.copies, wanted); found {
			next = v.copies[i]
			next.Offset = wanted.Offset
			return next, true
		}
	}
	i, found := 0, false
	if at.Last != nil {
		if i, found = findCopy(v.copies, *at.Last); found {
			i++
		}
	}
	if at.Limited || i == len(v.copies) {
		return next, false
	}
	at.Last = &v.copies[i].position
	return v.copies[i], true
}

func (v *verification) checkCopy(ctx context.Context, c storedCopy, enough func() bool) error {
	checked, err := v.Remote.Verify(ctx, c.Key, c.copy, c.Offset, enough)
	v.mu.Lock()
	defer v.mu.Unlock()
	v.result.Segments, v.result.Bytes = v.result.Segments+checked.Segments, v.result.Bytes+checked.Bytes
	for _, fault := range checked.Faults {
		v.faults = append(v.faults, copyFault{fault, c})
	}
	if checked.Next < c.copy.TailEnd {
		v.pending = append(v.pending, position{c.Key, c.SetAside, checked.Next})
	} else if !c.SetAside {
		v.result.Partitions++
	}
	return err
}

// confirmFaults reports the faults that the newest snapshot still has. The cluster may have replaced an object since
// the page began, and deleted it.
func (v *verification) confirmFaults(ctx context.Context) error {
	var confirmed []copyFault
	for round := 0; round < maxRechecks && len(v.faults) > 0; round++ {
		if _, err := v.reload(ctx); err != nil {
			return err
		}
		var again []copyFault
		for _, fault := range v.faults {
			i, found := findCopy(v.copies, fault.in.position)
			if found && reflect.DeepEqual(v.copies[i].copy, fault.in.copy) {
				confirmed = append(confirmed, fault)
			} else if found {
				checked, err := v.Remote.Verify(ctx, fault.in.Key, upTo(v.copies[i].copy, fault.To), fault.From, func() bool { return false })
				if err != nil {
					return err
				}
				for _, f := range checked.Faults {
					again = append(again, copyFault{f, v.copies[i]})
				}
			}
		}
		v.faults = again
	}
	confirmed = append(confirmed, v.faults...)
	order := func(a, b copyFault) int { return cmp.Or(a.in.compare(b.in.position), cmp.Compare(a.From, b.From)) }
	slices.SortFunc(confirmed, order)
	for _, f := range slices.CompactFunc(confirmed, func(a, b copyFault) bool { return order(a, b) == 0 }) {
		v.result.Faults = append(v.result.Faults, admin.BackupFault{
			BackupPartition: admin.BackupPartition{TopicID: f.in.Key.Topic.String(), Partition: f.in.Key.Partition},
			Topic:           f.in.topic, Deleted: f.in.deleted, From: f.From, To: f.To, Cause: f.Err.Error(),
		})
	}
	return nil
}

// upTo returns a copy without the offsets from end on.
func upTo(c metadata.RemoteCopy, end int64) metadata.RemoteCopy {
	c.End, c.TailEnd, c.Manifests = min(c.End, end), min(c.TailEnd, end), slices.Clone(c.Manifests)
	for i := range c.Manifests {
		c.Manifests[i].End = min(c.Manifests[i].End, end)
	}
	return c
}
