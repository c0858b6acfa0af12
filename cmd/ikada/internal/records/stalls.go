package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// This file is how a reader deals with the partitions that give errors, or nothing.

const (
	// stallWait is how long the reader goes without records before it looks for the reason.
	stallWait = time.Second
	// diskCheckInterval is how often a reader that follows a silent topic asks whether a disk is the reason.
	diskCheckInterval = 10 * time.Second
)

func (r *reader) fetchError(ctx context.Context, fetches kgo.Fetches) error {
	for _, failure := range fetches.Errors() {
		p := operations.Partition{Topic: failure.Topic, Index: failure.Partition}
		_, lostData := errors.AsType[*kgo.ErrDataLoss](failure.Err)
		_, lostSession := errors.AsType[*kgo.ErrGroupSession](failure.Err)
		_, fromBroker := errors.AsType[*kerr.Error](failure.Err)
		switch {
		case failure.Topic == "" && !lostSession && (errors.Is(failure.Err, context.DeadlineExceeded) || errors.Is(failure.Err, context.Canceled)):
		case errors.Is(failure.Err, kerr.InconsistentGroupProtocol):
			return fmt.Errorf("cannot join group %q: its members use another protocol or assignor", r.group)
		case lostData, lostSession && r.follow: // the client carries on by itself
			r.warn(failure.Err)
		case errors.Is(failure.Err, kerr.CorruptMessage), failure.Partition >= 0 && failure.Topic != "" && !fromBroker:
			if err := r.onCorrupt(ctx, p); err != nil {
				return err
			}
		case !lostSession && errors.Is(failure.Err, kerr.KafkaStorageError):
			r.onStorageError(ctx, p)
		case !lostSession && kerr.IsRetriable(failure.Err):
		default:
			return fmt.Errorf("cannot read topic %q: %w", cmp.Or(failure.Topic, strings.Join(r.topics.Names(), ", ")), failure.Err)
		}
	}
	return nil
}

// onCorrupt ends a partition that keeps answering CORRUPT_MESSAGE, or sending a batch that the client
// cannot read. It asks the leader for the offset, because the consumer passes aborted records and gaps
// without telling.
func (r *reader) onCorrupt(ctx context.Context, p operations.Partition) error {
	s := r.cursors.at(p)
	if !r.corrupt.note(p, s.at, time.Now()) {
		return nil
	}
	switch offset, _, err := r.probe(ctx, p, s); {
	case errors.Is(err, errUnreadableBatch):
		return fmt.Errorf("cannot read %s at offset %d: %w", p, offset, err)
	case errors.Is(err, kerr.CorruptMessage):
		r.corrupt.stopped[p] = offset
		r.finish(p)
	}
	return nil
}

// onStorageError notes the error. A reader that follows never gives up, so it says once if the object store holds it up.
func (r *reader) onStorageError(ctx context.Context, p operations.Partition) {
	s := r.cursors.at(p)
	known := r.hadStorageError(p, s.at)
	if r.storageErrors[p] = s.at; known || !r.follow {
		return
	}
	if offset, _, err := r.probe(ctx, p, s); errors.Is(err, admin.ErrNotDownloaded) || errors.Is(err, admin.ErrDownloadFailed) {
		r.warn(fmt.Errorf("%s is held up at offset %d: %w", p, offset, admin.ErrDownloadFailed))
	}
}

func (r *reader) hadStorageError(p operations.Partition, cursor int64) bool {
	at, had := r.storageErrors[p]
	return had && at == cursor
}

// inspectStall finishes the partitions that have only a gap left. Once a reader that does not follow has stalled for
// the length of the timeout, it returns an error that names every partition which is not read to its end.
func (r *reader) inspectStall(ctx context.Context, left remainder, stalled time.Duration) error {
	if r.follow {
		r.explainSilence(ctx, stalled)
		maps.DeleteFunc(left.unread, func(_ operations.Partition, s span) bool { return s.end == noEnd })
	}
	failures := r.probeAll(ctx, left.unread)
	if r.follow || stalled <= r.cluster.Timeout || ctx.Err() != nil {
		return nil
	}
	var errs []error
	for _, p := range slices.SortedFunc(maps.Keys(failures), operations.Partition.Compare) {
		errs = append(errs, failures[p])
	}
	if !left.settled {
		errs = append(errs, stalledError{fmt.Errorf("group %q has not settled its assignment within %s", r.group, r.cluster.Timeout)})
	}
	return errors.Join(output.FirstErrors(errs), unlocatedError(left))
}

func unlocatedError(left remainder) error {
	var errs []error
	for _, p := range slices.SortedFunc(maps.Keys(left.unlocated), operations.Partition.Compare) {
		errs = append(errs, stalledError{offsetsError(p, left.unlocated[p])})
	}
	return output.FirstErrors(errs)
}

// explainSilence warns of a broker or a disk that may be the reason why a followed topic gives nothing.
func (r *reader) explainSilence(ctx context.Context, stalled time.Duration) {
	unreachable := r.cluster.Unreachable()
	if r.warn(unreachable); unreachable == nil && min(stalled, time.Since(r.disksChecked)) >= diskCheckInterval {
		r.disksChecked = time.Now()
		if disks := badDisksForReader(ctx, r.cluster, r.topics, r.group); disks != "" {
			r.warn(fmt.Errorf("records may be held up: %s", disks))
		}
	}
}

// probeAll returns the error with which to give up on each partition that is not drained. It asks a leader that has
// not answered in time no further, so that the time does not grow with the number of that leader's partitions.
func (r *reader) probeAll(ctx context.Context, unread map[operations.Partition]span) map[operations.Partition]error {
	failures := map[operations.Partition]error{}
	stall := func(p operations.Partition, cause error) {
		err := fmt.Errorf("%s has given no record for %s, at offset %d of %d", p, r.cluster.Timeout, unread[p].at, unread[p].end)
		if cause != nil {
			err = fmt.Errorf("%w: %w", err, cause)
		}
		failures[p] = stalledError{err}
	}
	bounded, cancel := context.WithTimeout(ctx, stallWait)
	byLeader, leaderless := findLeaders(bounded, r.cluster, slices.Collect(maps.Keys(unread)))
	cancel()
	for p, cause := range leaderless {
		stall(p, cause)
	}
	for leader, partitions := range byLeader {
		silent := false
		for _, p := range partitions {
			if silent {
				stall(p, nil)
				continue
			}
			s := unread[p]
			offset, drained, err := r.probeAt(ctx, leader, p, s)
			if errors.Is(err, admin.ErrDownloadFailed) {
				r.storageErrors[p] = s.at
			} else if errors.Is(err, admin.ErrNotDownloaded) && r.hadStorageError(p, s.at) {
				err = admin.ErrDownloadFailed
			}
			switch silent = errors.Is(err, context.DeadlineExceeded) || client.Silent(err); {
			case drained:
				r.finish(p)
			case errors.Is(err, admin.ErrNotDownloaded), errors.Is(err, admin.ErrDownloadFailed):
				failures[p] = fmt.Errorf("cannot read %s at offset %d of %d within %s: %w", p, offset, s.end, r.cluster.Timeout, err)
			case errors.Is(err, kerr.CorruptMessage):
				failures[p] = admin.CorruptError(p.Topic, p.Index, offset)
			default:
				stall(p, nil)
			}
		}
	}
	return failures
}
