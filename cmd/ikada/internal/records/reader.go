package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/records"
)

const (
	// pollWait is how often the reader looks up to see whether its group's assignment leaves it anything to do.
	pollWait = 50 * time.Millisecond
	// firstLocateWait is how long a slow leader may keep the reader from starting on the other partitions.
	firstLocateWait = 2 * time.Second
)

// reader prints the records of some topics.
type reader struct {
	interval
	cluster *client.Client
	topics  kadm.TopicDetails
	group   string
	matcher *records.Matcher
	// remaining is how many more records may be printed.
	remaining uint64
	cursors   *cursors
	printer   *recordPrinter
	corrupt   corruptPartitions
	// storageErrors has the cursor at which each partition last answered KAFKA_STORAGE_ERROR. A leader gives that
	// error only now and then, and empty answers while it tries again.
	storageErrors map[operations.Partition]int64

	warnings    io.Writer
	lastWarning string
	// disksChecked is when a bad disk was last looked for.
	disksChecked time.Time
	login        loginWatch
	consumer     *kgo.Client
}

// open starts a consumer at the cursors, in place of any earlier one.
func (r *reader) open() (err error) {
	// Control records are kept because they may hold a partition's last offset.
	// Retriable errors are kept because CORRUPT_MESSAGE is one.
	options := []kgo.Opt{
		kgo.KeepControlRecords(), kgo.KeepRetryableFetchErrors(), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()), kgo.FetchIsolationLevel(r.isolation()),
		kgo.WithHooks(&r.login),
	}
	if r.close(); r.group == "" {
		options = append(options, kgo.ConsumePartitions(r.cursors.ownAll()))
	} else {
		r.cursors.disown()
		options = append(options,
			kgo.ConsumerGroup(r.group), kgo.ConsumeTopics(r.topics.Names()...), kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(),
			// Range gives a whole assignment at once; the others let the reader join groups of any mainstream client.
			kgo.Balancers(kgo.RangeBalancer(), kgo.RoundRobinBalancer(), kgo.CooperativeStickyBalancer()),
			kgo.OnPartitionsAssigned(r.cursors.assigned), kgo.AdjustFetchOffsetsFn(r.cursors.resume),
			kgo.OnPartitionsRevoked(r.cursors.revoked), kgo.OnPartitionsLost(r.cursors.revoked),
		)
	}
	r.consumer, err = r.cluster.Another(options...)
	return err
}

func (r *reader) close() {
	if r.consumer != nil {
		r.consumer.CloseAllowingRebalance()
		r.consumer = nil
	}
}

func (r *reader) isolation() kgo.IsolationLevel {
	if r.committed {
		return kgo.ReadCommitted()
	}
	return kgo.ReadUncommitted()
}

// run returns nil when the reader is done or ctx ends.
func (r *reader) run(ctx context.Context, partitions []operations.Partition) error {
	added, _ := interval{until: r.until, follow: r.follow}.span(operations.Partition{}, offsets{untilTime: -1})
	r.cursors = newCursors(added)
	defer r.close()
	first := locate(ctx, r.cluster, r.interval, partitions, firstLocateWait)
	if ctx.Err() != nil {
		return nil
	}
	if err := r.take(first); err != nil {
		return err
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	watch, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	findings := make(chan finding)
	watching.Go(func() { newWatcher(r.cluster, r.interval, first).run(watch, findings) })
	return errors.Join(r.read(ctx, findings), r.corrupt.err())
}

// take starts to read the partitions that have been located.
func (r *reader) take(result located) error {
	if result.err != nil {
		return result.err
	}
	output.Report(r.warnings, heldBack(result.spans))
	if len(result.spans) == 0 && r.consumer != nil {
		r.cursors.take(result)
		return nil
	}
	r.close() // A group's callback must not see the new spans, which the old consumer has not started at.
	r.cursors.take(result)
	return r.open()
}

// heldBack warns about the partitions that end early because of an open transaction, so that a partial
// copy is not taken for a whole one.
func heldBack(spans map[operations.Partition]span) error {
	var notes []error
	for _, p := range slices.SortedFunc(maps.Keys(spans), operations.Partition.Compare) {
		if s := spans[p]; s.heldBack > 0 {
			notes = append(notes, fmt.Errorf("%s has an open transaction at offset %d, so the %d offset(s) from there on are not read; "+
				"--follow waits for it, and --read-uncommitted does not", p, s.end, s.heldBack))
		}
	}
	return output.FirstErrors(notes)
}

// apply acts on what the watcher has found.
func (r *reader) apply(f finding) error {
	output.Report(r.warnings, f.warning)
	if f.ends != nil {
		output.Report(r.warnings, heldBack(f.ends.spans))
		for p, s := range f.ends.spans {
			r.cursors.endAt(p, s.end)
		}
		return f.ends.err
	}
	if f.late != nil {
		return r.take(*f.late)
	}
	return nil
}

func (r *reader) read(ctx context.Context, findings <-chan finding) error {
	progressed, inspected := time.Now(), time.Now()
	for r.remaining > 0 && ctx.Err() == nil {
		select {
		case f := <-findings:
			if err := r.apply(f); err != nil {
				return err
			}
			if f.late != nil && len(f.late.spans) > 0 {
				progressed = time.Now()
			}
		default:
		}
		if err := r.login.err(); err != nil {
			return err
		}
		left := r.cursors.remainder()
		endless := r.follow && r.until == operations.End
		if !endless && left.settled && len(left.unread)+len(left.unlocated) == 0 || r.follow && len(r.corrupt.stopped) > 0 {
			break
		}
		if time.Since(inspected) > stallWait {
			if err := r.inspectStall(ctx, left, time.Since(progressed)); err != nil {
				return err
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
	// A count or a signal is a clean end, but the user must still learn of a partition that was never read.
	output.Report(r.warnings, unlocatedError(r.cursors.remainder()))
	return nil
}

// poll prints and commits what has arrived, and says whether anything had.
func (r *reader) poll(ctx context.Context) (bool, error) {
	wait, cancel := context.WithTimeout(ctx, pollWait)
	defer cancel()
	fetches := r.consumer.PollFetches(wait)
	defer r.consumer.AllowRebalance()
	var lastTaken []*kgo.Record
	var failure error
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		if failure != nil || len(fetched.Records) == 0 {
			return
		}
		var last *kgo.Record
		if last, failure = r.print(operations.Partition{Topic: fetched.Topic, Index: fetched.Partition}, fetched.Records); last != nil {
			lastTaken = append(lastTaken, last)
		}
	})
	if err := cmp.Or(failure, r.printer.Flush()); err != nil {
		return false, err
	}
	return len(lastTaken) > 0, errors.Join(r.commit(ctx, lastTaken), r.fetchError(ctx, fetches))
}

// print goes through the records of one partition, and returns the last that it has printed or passed over.
func (r *reader) print(p operations.Partition, fetched []*kgo.Record) (last *kgo.Record, err error) {
	s := r.cursors.at(p)
	untilMillis, untilIsTime := r.until.AsMillis()
	for _, record := range fetched {
		if r.remaining == 0 || err != nil {
			break
		}
		if r.follow && untilIsTime && record.Offset < s.end && record.Timestamp.UnixMilli() >= untilMillis {
			s.end = record.Offset
			r.cursors.endAt(p, s.end)
		}
		if s.at = record.Offset + 1; record.Offset >= s.end {
			r.finish(p)
			return last, nil
		}
		if last = record; !record.Attrs.IsControl() && r.matcher.Matches(record) {
			r.remaining--
			err = r.printer.print(record)
		}
	}
	r.cursors.advance(p, s.at)
	return last, err
}

// finish stops reading a partition, so that the rest of a long one is not downloaded while others are read.
func (r *reader) finish(p operations.Partition) {
	r.cursors.advance(p, r.cursors.at(p).end)
	r.consumer.PauseFetchPartitions(map[string][]int32{p.Topic: {p.Index}})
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

func (r *reader) warn(warning error) {
	if warning != nil && warning.Error() != r.lastWarning {
		r.lastWarning = warning.Error()
		output.Report(r.warnings, warning)
	}
}
