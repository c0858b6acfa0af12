package records

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

const (
	// pollWait is how often the reader looks up to see whether its group's assignment leaves it anything to do.
	pollWait = 50 * time.Millisecond
	// stallWait is how long the reader goes without records before it looks for the reason.
	stallWait = time.Second
	// diskCheckInterval is how often a reader that follows a silent topic asks whether a disk is the reason.
	diskCheckInterval = 10 * time.Second
)

// reader prints the records of one topic.
type reader struct {
	cluster   *client.Client
	topic     kadm.TopicDetail
	group     string
	follow    bool
	committed bool
	remaining uint64
	cursors   *cursors
	printer   *recordPrinter
	corrupt   corruptPartitions
	// storageErrors has the cursor at which each partition last answered KAFKA_STORAGE_ERROR. A leader gives that
	// error only now and then, and empty answers while it tries again.
	storageErrors map[int32]int64

	warnings    io.Writer
	lastWarning string
	// disksChecked is when a bad disk was last looked for.
	disksChecked time.Time
	consumer     *kgo.Client
}

func (r *reader) options() []kgo.Opt {
	// Control records are kept because they may hold a partition's last offset.
	// Retriable errors are kept because CORRUPT_MESSAGE is one.
	options := []kgo.Opt{
		kgo.KeepControlRecords(), kgo.KeepRetryableFetchErrors(), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()), kgo.FetchIsolationLevel(r.isolation()),
	}
	if r.group == "" {
		return append(options, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{r.topic.Topic: r.cursors.ownAll()}))
	}
	return append(options,
		kgo.ConsumerGroup(r.group), kgo.ConsumeTopics(r.topic.Topic), kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(),
		// Range gives a whole assignment at once; the others let the reader join groups of any mainstream client.
		kgo.Balancers(kgo.RangeBalancer(), kgo.RoundRobinBalancer(), kgo.CooperativeStickyBalancer()),
		kgo.OnPartitionsAssigned(r.cursors.assigned), kgo.AdjustFetchOffsetsFn(r.cursors.resume),
		kgo.OnPartitionsRevoked(r.cursors.revoked), kgo.OnPartitionsLost(r.cursors.revoked),
	)
}

func (r *reader) isolation() kgo.IsolationLevel {
	if r.committed {
		return kgo.ReadCommitted()
	}
	return kgo.ReadUncommitted()
}

// run returns nil when the reader is done or ctx ends.
func (r *reader) run(ctx context.Context) (err error) {
	var login loginWatch
	if r.consumer, err = r.cluster.Another(append(r.options(), kgo.WithHooks(&login))...); err != nil {
		return err
	}
	defer r.consumer.CloseAllowingRebalance()
	progressed, inspected := time.Now(), time.Now()
	for r.remaining > 0 && ctx.Err() == nil {
		if err := login.err(); err != nil {
			return err
		}
		unread, settled := r.cursors.unread()
		if !r.follow && settled && len(unread) == 0 || r.follow && len(r.corrupt.stopped) > 0 {
			break
		}
		if time.Since(inspected) > stallWait {
			if err := r.inspectStall(ctx, unread, time.Since(progressed)); err != nil {
				return err
			}
			if !r.follow && !settled && time.Since(progressed) > r.cluster.Timeout {
				return stalledError{fmt.Errorf("group %q has not settled its assignment within %s", r.group, r.cluster.Timeout)}
			}
			inspected = time.Now()
		}
		got, err := r.poll(ctx)
		if err != nil {
			return err
		}
		if got {
			progressed, inspected = time.Now(), time.Now()
		}
	}
	return r.corrupt.err(r.topic.Topic)
}

// poll prints and commits what has arrived, and says whether anything had.
func (r *reader) poll(ctx context.Context) (bool, error) {
	wait, cancel := context.WithTimeout(ctx, pollWait)
	defer cancel()
	fetches := r.consumer.PollFetches(wait)
	defer r.consumer.AllowRebalance()
	var taken []*kgo.Record
	for record := range fetches.RecordsAll() {
		if r.remaining == 0 {
			break
		}
		if end := r.cursors.advance(record.Partition, record.Offset+1); record.Offset >= end && !r.follow {
			continue
		}
		taken = append(taken, record)
		if !record.Attrs.IsControl() {
			r.remaining--
			if err := r.printer.print(record); err != nil {
				return false, err
			}
		}
	}
	if err := r.printer.Flush(); err != nil {
		return false, err
	}
	return len(taken) > 0, errors.Join(r.commit(ctx, taken), r.fetchError(ctx, fetches))
}

// commit commits the offsets of printed records. It continues after a signal, because otherwise they
// would be printed again.
func (r *reader) commit(ctx context.Context, records []*kgo.Record) error {
	if r.group == "" || len(records) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), r.cluster.Timeout)
	defer cancel()
	if err := r.consumer.CommitRecords(ctx, records...); err != nil {
		return fmt.Errorf("cannot commit for group %q, so it will get the last records again: %w", r.group, err)
	}
	return nil
}

func (r *reader) fetchError(ctx context.Context, fetches kgo.Fetches) error {
	for _, failure := range fetches.Errors() {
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
			if err := r.onCorrupt(ctx, failure.Partition); err != nil {
				return err
			}
		case !lostSession && errors.Is(failure.Err, kerr.KafkaStorageError):
			r.onStorageError(ctx, failure.Partition)
		case !lostSession && kerr.IsRetriable(failure.Err):
		default:
			return fmt.Errorf("cannot read topic %q: %w", r.topic.Topic, failure.Err)
		}
	}
	return nil
}

// onCorrupt ends a partition that keeps answering CORRUPT_MESSAGE, or sending a batch that the client
// cannot read. It asks the leader for the offset, because the consumer passes aborted records and gaps
// without telling.
func (r *reader) onCorrupt(ctx context.Context, partition int32) error {
	span := r.cursors.at(partition)
	if r.follow {
		span.End = math.MaxInt64
	}
	if !r.corrupt.note(partition, span.At, time.Now()) {
		return nil
	}
	switch offset, _, err := r.probe(ctx, partition, span); {
	case errors.Is(err, errUnreadableBatch):
		return fmt.Errorf("cannot read partition %d of %q at offset %d: %w", partition, r.topic.Topic, offset, err)
	case errors.Is(err, kerr.CorruptMessage):
		r.corrupt.stopped[partition] = offset
		r.consumer.PauseFetchPartitions(map[string][]int32{r.topic.Topic: {partition}})
		r.cursors.advance(partition, span.End)
	}
	return nil
}

// onStorageError notes the error. A reader that follows never gives up, so it says once if the object store holds it up.
func (r *reader) onStorageError(ctx context.Context, partition int32) {
	span := r.cursors.at(partition)
	known := r.hadStorageError(partition, span.At)
	if r.storageErrors[partition] = span.At; known || !r.follow {
		return
	}
	span.End = math.MaxInt64
	if offset, _, err := r.probe(ctx, partition, span); errors.Is(err, admin.ErrNotDownloaded) || errors.Is(err, admin.ErrDownloadFailed) {
		r.warn(fmt.Errorf("partition %d of %q is held up at offset %d: %w", partition, r.topic.Topic, offset, admin.ErrDownloadFailed))
	}
}

func (r *reader) hadStorageError(partition int32, cursor int64) bool {
	at, had := r.storageErrors[partition]
	return had && at == cursor
}

func (r *reader) warn(warning error) {
	if warning != nil && warning.Error() != r.lastWarning {
		r.lastWarning = warning.Error()
		output.Report(r.warnings, warning)
	}
}

func (r *reader) inspectStall(ctx context.Context, unread map[int32]operations.Span, stalled time.Duration) error {
	if r.follow {
		unreachable := r.cluster.Unreachable()
		if r.warn(unreachable); unreachable == nil && min(stalled, time.Since(r.disksChecked)) >= diskCheckInterval {
			r.disksChecked = time.Now()
			if disks := badDisksForReader(ctx, r.cluster, r.topic, r.group); disks != "" {
				r.warn(fmt.Errorf("records may be held up: %s", disks))
			}
		}
		return nil
	}
	for partition, span := range unread {
		offset, drained, err := r.probe(ctx, partition, span)
		if errors.Is(err, admin.ErrDownloadFailed) {
			r.storageErrors[partition] = span.At
		} else if errors.Is(err, admin.ErrNotDownloaded) && r.hadStorageError(partition, span.At) {
			err = admin.ErrDownloadFailed
		}
		switch {
		case drained:
			r.cursors.advance(partition, span.End)
		case stalled <= r.cluster.Timeout:
		case errors.Is(err, admin.ErrNotDownloaded), errors.Is(err, admin.ErrDownloadFailed):
			return fmt.Errorf("cannot read partition %d of %q at offset %d of %d within %s: %w", partition, r.topic.Topic, offset, span.End, r.cluster.Timeout, err)
		case errors.Is(err, kerr.CorruptMessage):
			return admin.CorruptError(r.topic.Topic, partition, offset)
		default:
			return stalledError{fmt.Errorf("partition %d of %q has given no record for %s, at offset %d of %d", partition, r.topic.Topic, r.cluster.Timeout, span.At, span.End)}
		}
	}
	return nil
}
