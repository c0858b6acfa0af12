//go:build sim

package scenario

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/test/internal/history"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

// This file has the steps that an operator takes with a link, each under faults.

// mirrorUnderFaults starts the source's clients, and then the link. It may keep the link down for longer than a tombstone lasts.
func (l *linked) mirrorUnderFaults() *linkedLoad {
	l.createTopics()
	load := l.source.serve()
	l.underFaults(func() {
		l.createLink()
		l.mirror.watch()
	})
	if l.Chance(0.5) {
		end := l.interrupt()
		time.Sleep(tombstoneLifetime/2 + l.UpTo(3*tombstoneLifetime))
		l.underFaults(end)
	}
	return load
}

// stopLink promotes the mirrors or fails them over, and waits until they take writes.
func (l *linked) stopLink(failover bool) {
	l.mirror.Operator.Insist("end the mirroring", func(ctx context.Context) error {
		stop, err := l.mirror.Operator.Ikada.StopLink(ctx, admin.StopRequest{Name: linkName, Failover: failover})
		if err == nil && len(stop.Obstacles) > 0 {
			l.mendStale()
			return errors.New(strings.Join(stop.Obstacles, "; "))
		}
		return err
	})
	l.awaitState(metadata.MirrorEnded, linkedPartitions...)
}

func (l *linked) mayBeStale() bool {
	return new(l.mirror.stateOf(history.Partition{Topic: compactedTopic})).CopiesButMayBeStale()
}

// mendStale makes one attempt at what the manual advises for a mirror that may have missed a tombstone.
func (l *linked) mendStale() {
	if l.mayBeStale() && l.Chance(0.7) && l.mirror.Operator.Try("verify the link", l.verify) == nil {
		l.Count("a comparison shows that a mirror has missed no tombstone")
	} else if l.mayBeStale() {
		_ = l.mirror.Operator.Try("have the mirror copied again", l.copyAgain)
	}
}

func (l *linked) copyAgain(ctx context.Context) error {
	l.copiedAgain = true
	return l.mirror.Operator.Ikada.AlterLink(ctx, admin.LinkRequest{Name: linkName, Paused: new(false), CopyAgain: true})
}

// promote stops the source's clients, and requires the mirror to have all that they wrote and committed.
func (l *linked) promote(load *linkedLoad) {
	l.underFaults(func() {
		load.finish()
		l.stopLink(false)
	})
	l.mirror.inherit(l.source)
	l.mirror.requireKept()
	l.requireSameRecords()
	theirs, ours := l.source.groupOffsets(), l.mirror.groupOffsets()
	l.Require(maps.Equal(theirs, ours), "a group does not resume where it stopped", "it has %v at the source, and %v after the promotion", theirs, ours)
}

// takeOver fails the link over.
func (l *linked) takeOver() {
	l.stopLink(true)
	for name, offset := range l.mirror.groupOffsets() {
		stop := l.mirror.stateOf(name).StopOffset
		l.Require(offset <= stop, "a group would skip new records", "it is at %d in %s, which has failed over at %d", offset, name, stop)
	}
	// A partition that was being copied again from its start has only a part of what it once showed. That takes the
	// operator's command, or a source that has deleted all of it.
	maps.DeleteFunc(l.mirror.owed, func(_ string, w *linkedWrite) bool {
		return (l.copiedAgain || w.partition.Topic == trimmedTopic) && l.mirror.stateOf(w.partition).Truncation.LeaderEpoch > 0
	})
	compacted := l.mirror.stateOf(history.Partition{Topic: compactedTopic})
	l.Require(l.copiedAgain || compacted.Truncation.LeaderEpoch == 0, "a mirror empties itself", "%s is %+v", compactedTopic, compacted)
	l.mirror.trimmedTo = l.source.trimmedTo
	// The mirror may have skipped what the source had deleted, and not yet have raised its own log start.
	trimmed := history.Partition{Topic: trimmedTopic}
	for offset := range l.mirror.stateOf(trimmed).StopOffset {
		if l.expires || offset < l.source.trimmedTo {
			l.mirror.Add(history.Event{Kind: history.GivenUp, Partition: trimmed, Offset: offset})
			l.source.Add(history.Event{Kind: history.GivenUp, Partition: trimmed, Offset: offset})
		}
	}
}

// failOver has the mirror take over from a source whose clients go on, and returns the clients that it then has itself.
func (l *linked) failOver(old *linkedLoad) (current *linkedLoad) {
	l.underFaults(func() {
		restore := func() {}
		switch l.Random.IntN(3) {
		case 0:
			restore = l.source.cutAllPower()
		case 1:
			restore = l.Network.Impair(cut, both(l.between())...)
		}
		time.Sleep(l.UpTo(2 * time.Second))
		l.takeOver()
		restore()
	})
	l.mirror.requireKept() // No new producer has yet had the chance to end a mirrored transaction.
	current = l.mirror.serve()
	old.stopReading()
	return current
}

// reverse does what `ikada link reverse` does, while the old source's producers still try to write.
func (l *linked) reverse(old *linkedLoad) {
	l.source, l.mirror = l.mirror, l.source
	clear(l.mirror.owed)
	saved := map[history.Partition]int64{}
	l.underFaults(func() {
		l.mirror.Operator.Insist("reverse the link", func(ctx context.Context) error { return l.tryToReverse(ctx, saved) })
		old.abandon()
	})
	for _, w := range l.mirror.owed {
		l.Require(w.offset < saved[w.partition], "a reversal drops a record unseen", "%v, but the log was saved up to %d", w, saved[w.partition])
	}
	clear(l.mirror.owed)
	l.mirror.watch()
}

// tryToReverse notes in saved where each partition ended when its tail was saved.
func (l *linked) tryToReverse(ctx context.Context, saved map[history.Partition]int64) error {
	operator := l.mirror.Operator
	if err := operator.Ikada.ReverseLink(ctx, admin.LinkRequest{Name: linkName, Source: l.source.Seeds()}); err != nil {
		return err
	}
	links, err := operator.Ikada.Links(ctx, admin.LinkQuery{Name: linkName, Partitions: true})
	if err != nil {
		return err
	}
	topics := slices.DeleteFunc(links[0].Mirrors, func(t admin.MirrorTopic) bool { return t.State != admin.MirrorReversing })
	committed, err := operator.Kafka.FetchOffsets(ctx, linkedGroup)
	if err = cmp.Or(err, committed.Error()); err != nil {
		return err
	}
	var lowered kadm.Offsets
	for _, topic := range topics {
		for _, p := range topic.Partitions {
			if !p.Settled {
				return fmt.Errorf("partition %d of %s is not settled", p.Partition, topic.Topic)
			}
			saved[history.Partition{Topic: topic.Topic, Index: p.Partition}] = p.End
			if offset, _ := committed.Lookup(topic.Topic, p.Partition); offset.At > p.StopOffset {
				lowered.AddOffset(topic.Topic, p.Partition, p.StopOffset, -1)
			}
		}
	}
	if len(lowered) > 0 {
		if err := operator.Kafka.CommitAllOffsets(ctx, linkedGroup, lowered); err != nil {
			return err
		}
	}
	return operator.Ikada.FinishReversal(ctx, admin.SavedTails{Name: linkName, Topics: topics})
}

// requireCopy requires the mirror to catch up with a source that is at rest, and `ikada link verify` to agree.
func (l *linked) requireCopy() {
	l.mirror.inherit(l.source)
	l.Await("a mirror does not catch up", 2*world.HealWithin, func() string {
		l.mendStale()
		theirs, sourceErr := l.source.Contents(history.Partition{Topic: compactedTopic})
		ours, err := l.mirror.Contents(history.Partition{Topic: compactedTopic})
		if err = cmp.Or(sourceErr, err); err == nil && (ours[0].End != theirs[0].End || l.mayBeStale()) {
			return fmt.Sprintf("%s ends at %d instead of %d, or may be stale", compactedTopic, ours[0].End, theirs[0].End)
		}
		return describe(err)
	})
	l.requireSameRecords()
	l.mirror.requireKept()
	l.Await("a mirror lacks its groups' offsets", world.HealWithin, func() string {
		if theirs, ours := l.source.groupOffsets(), l.mirror.groupOffsets(); !maps.Equal(theirs, ours) {
			return fmt.Sprintf("the source has %v, and the mirror %v", theirs, ours)
		}
		return ""
	})
	l.mirror.Operator.Insist("verify the link", l.verify)
}

// verify fails if `ikada link verify` would.
func (l *linked) verify(ctx context.Context) error {
	for request := (admin.VerifyRequest{Name: linkName, Job: l.Random.Uint64()}); ; time.Sleep(100 * time.Millisecond) {
		switch found, err := l.mirror.Operator.Ikada.VerifyLink(ctx, request); {
		case err != nil:
			return err
		case len(found.Differences) > 0:
			return errors.New(strings.Join(found.Differences, "; "))
		case found.Done:
			l.Require(found.Partitions == len(linkedPartitions), "a comparison leaves partitions out", "%+v", found)
			return nil
		}
	}
}

// groupOffsets returns the offsets that linkedGroup would resume at.
func (s *site) groupOffsets() map[history.Partition]int64 {
	offsets := map[history.Partition]int64{}
	s.Operator.Insist("fetch the group's offsets", func(ctx context.Context) error {
		fetched, err := s.Operator.Kafka.FetchOffsets(ctx, linkedGroup)
		clear(offsets)
		fetched.Each(func(o kadm.OffsetResponse) { offsets[history.Partition{Topic: o.Topic, Index: o.Partition}] = o.At })
		return cmp.Or(err, fetched.Error())
	})
	return offsets
}
