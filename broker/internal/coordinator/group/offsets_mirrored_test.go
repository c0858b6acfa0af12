package group

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/metadata"
)

// mirror makes topic "t" a mirror whose copying begins now, and puts its partition 0 in a state.
func (r *rig) mirror(state metadata.MirrorState) {
	topic, now := *r.image().TopicNamed("t"), time.Now().UnixMilli()
	topic.Mirror = &metadata.TopicMirror{Link: "link", Since: now}
	r.applyMetadata(metadata.Record{Topic: &topic})
	r.applyMetadata(metadata.Record{Partition: &metadata.Partition{
		Key: metadata.TopicIDPartition{Topic: topic.ID}, Mirror: &metadata.PartitionMirror{State: state, CompleteAt: now},
	}})
}

// copyOffset returns the offset that the group has afterwards, and whether that is reported as differing.
func (r *rig) copyOffset(offset int64, checkOnly bool) []any {
	copied := []MirroredOffset{{Key: metadata.TopicIDPartition{Topic: r.topicID("t")}, Offset: offset}}
	differing, err := r.CommitMirrored(r.t.Context(), joinRequest("").Group, copied, checkOnly)
	require.NoError(r.t, err)
	return []any{int(r.offsets()["t"]), len(differing) > 0}
}

func TestACopiedOffsetYieldsToThoseCommittedHere(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.expect(nil, r.commit("t", 90))
		r.pass(time.Second)
		r.mirror(metadata.MirrorCopying)
		require.Equal(r.t, []any{90, true}, r.copyOffset(5, true), "a check stores nothing")
		require.Equal(r.t, []any{5, false}, r.copyOffset(5, false), "an offset from before a reversal is replaced")
		r.failOver()
		require.Equal(r.t, []any{3, false}, r.copyOffset(3, false), "a copy follows its source back")
		written := r.log.end
		require.Equal(r.t, []any{3, false}, r.copyOffset(3, false))
		require.Equal(r.t, written, r.log.end, "the same offset is not written again")

		r.expect(nil, r.commit("t", 7))
		require.Equal(r.t, []any{7, true}, r.copyOffset(6, false))
		require.Equal(r.t, []any{7, false}, r.copyOffset(7, false))
		require.Equal(r.t, []any{8, false}, r.copyOffset(8, false))
		for _, state := range []metadata.MirrorState{metadata.MirrorHalted, metadata.MirrorStopping, metadata.MirrorEnded, metadata.MirrorReversing} {
			r.mirror(state)
			require.Equal(r.t, []any{8, false}, r.copyOffset(20, false), "state %d", state)
		}
	})
}

func TestAGroupWithMembersIsLeftAloneByALink(t *testing.T) {
	eachProtocol(t, nil, func(r *rig, _, leave func()) {
		r.mirror(metadata.MirrorCopying)
		require.Equal(r.t, []any{1, true}, r.copyOffset(5, false))
		leave()
		require.Equal(r.t, []any{5, false}, r.copyOffset(5, false))
	})
}

func TestCopiedOffsetsOutlastASourceThatIsDown(t *testing.T) {
	withRig(t, shortRetention, func(r *rig) {
		r.mirror(metadata.MirrorCopying)
		r.copyOffset(5, false)
		r.OffsetsCopied("link", time.Now())
		for _, state := range []metadata.MirrorState{metadata.MirrorCopying, metadata.MirrorHalted, metadata.MirrorStopping} {
			r.mirror(state)
			r.pass(5 * time.Minute)
			require.Equal(r.t, map[string]int64{"t": 5}, r.offsets(), "state %d", state)
		}
		r.mirror(metadata.MirrorEnded)
		r.pass(58 * time.Second)
		require.Equal(r.t, map[string]int64{"t": 5}, r.offsets(), "the retention starts again")
		r.pass(4 * time.Second)
		require.Empty(r.t, r.offsets())
	})
}

func TestACopiedOffsetExpiresOnceItsSourceNoLongerHasIt(t *testing.T) {
	withRig(t, shortRetention, func(r *rig) {
		r.mirror(metadata.MirrorCopying)
		for range 30 {
			r.copyOffset(5, false)
			r.OffsetsCopied("link", time.Now())
			r.pass(5 * time.Second)
			require.Equal(r.t, map[string]int64{"t": 5}, r.offsets())
		}
		r.pass(time.Minute)
		r.OffsetsCopied("link", time.Now())
		r.pass(2 * time.Second)
		require.Empty(r.t, r.offsets())
	})
}

func TestACopiedOffsetDoesNotDisplaceThatOfAnOpenTransaction(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.mirror(metadata.MirrorCopying)
		require.Equal(r.t, []any{5, false}, r.copyOffset(5, false))
		require.NoError(r.t, r.commitWithin(1, 20, -1, ""))
		require.Equal(r.t, []any{5, true}, r.copyOffset(6, false))
		r.writeMarker(1, true)
		r.requireStable(20)

		require.NoError(r.t, r.commitWithin(1, 40, -1, ""))
		r.writeMarker(1, false)
		require.Equal(r.t, []any{30, false}, r.copyOffset(30, false), "the copying goes on once the transaction has ended")
	})
}
