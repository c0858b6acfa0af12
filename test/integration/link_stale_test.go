package integration_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

const mayBeStale = "may have keys that the source has deleted"

// withState starts two clusters, whose source has the topic "state" with two keys and short-lived tombstones.
func withState(t *testing.T, mirrors int32, overrides ...string) linked {
	l := twoClusters(t, 1, mirrors, "log.cleaner.backoff.ms=20")
	l.source.createTopic("state", 1, append(overrides, "delete.retention.ms=10")...)
	l.source.writeValues("state", "old=1", "kept=1")
	return l
}

// miss creates the link, and keeps it from copying during a step and for longer than a tombstone lasts.
func (l linked) miss(step func()) {
	l.create()
	l.awaitCopied("state")
	l.setPaused(true)
	paused := time.Now()
	step()
	time.Sleep(time.Until(paused.Add(5 * time.Second))) // A shorter absence counts as none.
	l.setPaused(false)
}

func (l linked) missTombstone() {
	l.miss(func() {
		l.source.writeValues("state", "old=", "new=2")
		l.compactAll("state", 2)
	})
	l.awaitLinkProblem(mayBeStale)
	l.awaitCopied("state")
}

func (l linked) copyAgain() error {
	return l.ikada.AlterLink(testContext(l.t), admin.LinkRequest{Name: linkName, Paused: new(false), CopyAgain: true})
}

func (l linked) awaitNoLinkProblem() {
	l.t.Helper()
	l.await("it has no problem", func(link admin.Link) bool { return len(link.Problems) == 0 })
}

func TestAMirrorThatMayBeStaleGoesOnUntilTheOperatorHasItCopiedAgain(t *testing.T) {
	t.Parallel()
	l := withState(t, 3, quickCompaction...)
	l.missTombstone()
	require.Equal(t, []string{"1", "1", "2"}, l.committedValues("state", 3))
	eventually.True(t, "health reports it", func() bool { return len(l.status().Problems()) > 0 })
	require.Contains(t, fmt.Sprint(l.verify().Differences), "the mirror has a record at offset 0, which the source lacks")
	l.awaitObstacle(mayBeStale)

	eventually.NoError(t, func(context.Context) error { return l.copyAgain() })
	l.awaitNoLinkProblem()
	eventually.True(t, "the deleted key is gone", func() bool { return len(l.batches("state", 0)) == 2 })
	l.requireSame("state")
	require.ErrorContains(t, l.copyAgain(), "no copying partition of link move may be stale")
	l.awaitNoReassignments()
}

func TestAMirrorThatMayBeStaleKeepsItsRecordsIfItsSourceIsLost(t *testing.T) {
	t.Parallel()
	l := withState(t, 1, quickCompaction...)
	l.missTombstone()
	l.source.stop(1)
	require.ErrorContains(t, l.copyAgain(), "nothing has been emptied")
	require.True(t, l.end(true).Mirrors[0].Partitions[0].MayBeStale)
	require.Equal(t, []string{"1", "1", "2"}, l.committedValues("state", 3))
}

func TestAComparisonShowsThatAMirrorHasMissedNoTombstone(t *testing.T) {
	t.Parallel()
	l := withState(t, 1, quickCompaction...)
	l.miss(func() {
		l.source.writeValues("state", "old=2", "old=3")
		l.compactAll("state", 2)
	})
	l.awaitLinkProblem(mayBeStale)
	l.awaitCopied("state")
	eventually.True(t, "nothing differs", func() bool { return len(l.verify().Differences) == 0 })
	l.awaitNoLinkProblem()
	l.end(false)
}

func TestAMirrorThatMayHaveMissedAMarkerWaitsForTheOperator(t *testing.T) {
	t.Parallel()
	l := withState(t, 1, quickCompaction...)
	end := l.source.beginWriting("open", "state", "aborted=1")
	l.miss(func() {
		end(kgo.TryAbort)
		l.source.writeValues("state", "old=2", "old=3")
		eventually.True(t, "the source has compacted", func() bool { return len(l.source.batches("state", 0)) <= 3 })
	})
	l.awaitLinkProblem("with a transaction open")
	require.Len(t, l.batches("state", 0), 3, "it keeps what it has")
	eventually.NoError(t, func(context.Context) error { return l.copyAgain() })
	l.awaitCopied("state")
	require.Equal(t, []string{"1", "3"}, l.committedValues("state", 2))
}

func TestAMissedTombstoneIsFoundAlthoughTheMirrorDoesNotCompact(t *testing.T) {
	t.Parallel()
	l := withState(t, 1)
	l.miss(func() {
		l.source.writeValues("state", "old=", "new=1")
		l.source.alterTopic("state", quickCompaction...)
		l.compactAll("state", 2)
		l.source.alterTopic("state", "cleanup.policy=delete")
	})
	l.awaitLinkProblem(mayBeStale)
}
