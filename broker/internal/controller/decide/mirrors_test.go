package decide

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/metadata"
)

// TestMirrorStatesFollowTheirModel runs every decision on one mirror topic, in any order.
func TestMirrorStatesFollowTheirModel(t *testing.T) {
	type state = metadata.MirrorState
	const (
		copying, halted, stopping = metadata.MirrorCopying, metadata.MirrorHalted, metadata.MirrorStopping
		stopped, ended, reversing = metadata.MirrorStopped, metadata.MirrorEnded, metadata.MirrorReversing
	)
	moves := map[MirrorEvent]map[state]state{
		MirrorDiverged: {copying: halted}, MirrorStoppedAt: {stopping: stopped}, MirrorAborted: {stopped: ended},
	}
	rapid.Check(t, func(t *rapid.T) {
		f, topic, ref := newLinkFixture(t, "a"), sourceTopic("orders", 1), LinkRef{Name: "a"}
		require.NoError(t, f.mirror("a", topic))
		model, paused, linkEnded := []state{copying}, false, false
		// mayTruncate is true for the partitions whose logs the last action was allowed to cut.
		var mayTruncate map[int32]bool
		all := func(states ...state) bool {
			return !slices.ContainsFunc(model, func(s state) bool { return !slices.Contains(states, s) })
		}
		isMirror := func() bool { return all(copying, halted, reversing) }
		move := func(to map[state]state) {
			for i, s := range model {
				if next, moves := to[s]; moves {
					model[i] = next
				}
			}
		}
		partitions := func() []*metadata.Partition { return slices.Collect(f.image.PartitionsOf(topic.ID)) }
		before := partitions()

		t.Repeat(map[string]func(*rapid.T){
			"grow": func(t *rapid.T) {
				if len(model) == 3 || all(reversing) {
					t.Skip()
				}
				topic.Partitions = int32(len(model)) + 1
				require.Equal(t, paused || linkEnded, f.mirror("a", topic) != nil)
				if isMirror() && !paused && !linkEnded {
					model = append(model, copying)
				}
			},
			"pause or resume": func(t *rapid.T) {
				pause := rapid.Bool().Draw(t, "pause")
				require.Equal(t, linkEnded, decideOn(f, AlterLink, LinkChange{Link: ref, Paused: &pause}) != nil)
				if paused = pause && !linkEnded; !pause && !linkEnded {
					move(map[state]state{halted: copying})
				}
			},
			"report": func(t *rapid.T) {
				p := rapid.SampledFrom(partitions()).Draw(t, "partition")
				event := MirrorEvent(rapid.IntRange(1, 5).Draw(t, "event"))
				report, from := MirrorReport{Key: p.Key, LeaderEpoch: p.LeaderEpoch, Event: event, Offset: 5, At: 2}, p.Leader
				switch rapid.IntRange(0, 9).Draw(t, "sender") {
				case 0:
					report.LeaderEpoch--
				case 1:
					from = from%3 + 1
				default:
					mayTruncate[p.Key.Partition] = event == MirrorOutdated && model[p.Key.Partition] == copying
					if next, moves := moves[event][model[p.Key.Partition]]; moves {
						model[p.Key.Partition] = next
					}
				}
				require.NoError(t, decideOn(f, ReportMirrors, Report[MirrorReport]{f.process(from), []MirrorReport{report}}))
			},
			"stop": func(t *rapid.T) {
				request := StopMirrorsRequest{ref, []metadata.TopicID{topic.ID}, rapid.Bool().Draw(t, "whole"), metadata.MirrorEnd(rapid.IntRange(1, 2).Draw(t, "end"))}
				refused := request.End == metadata.Promoted && isMirror() && !all(copying)
				require.Equal(t, refused, decideOn(f, StopMirrors, request) != nil)
				if !refused {
					move(map[state]state{copying: stopping, halted: stopping, reversing: ended})
					linkEnded, paused = linkEnded || request.EndLink, paused && !request.EndLink
				}
			},
			"reverse": func(t *rapid.T) {
				reversed := ReversedTopic{topic.ID, topic.SourceID, f.image.Topic(topic.ID).Mirror.Generation, make([]MirrorStop, len(model))}
				refused := !isMirror() && !all(ended)
				require.Equal(t, refused, decideOn(f, ReverseLink, Reversal{metadata.Link{Name: "a", SourceClusterID: "source"}, []ReversedTopic{reversed}}) != nil)
				if !refused {
					move(map[state]state{ended: reversing})
					paused, linkEnded = false, false
				}
			},
			"finish the reversal": func(t *rapid.T) {
				saved := SavedTails{Link: ref}
				for _, p := range partitions()[rapid.IntRange(0, 1).Draw(t, "unsaved"):] {
					saved.Logs = append(saved.Logs, SavedLog{Key: p.Key, End: 9})
				}
				refused := all(reversing) && len(saved.Logs) < len(model)
				require.Equal(t, refused, decideOn(f, FinishReversal, saved) != nil)
				if !refused && all(reversing) {
					move(map[state]state{reversing: copying})
					mayTruncate = map[int32]bool{0: true, 1: true, 2: true}
				}
			},
			"restart a broker": func(t *rapid.T) {
				id := rapid.Int32Range(1, 3).Draw(t, "broker")
				f.fence(id)
				f.restart(id, true)
				f.unfence(id)
				for _, p := range partitions() {
					f.alterPartition(p.Leader, f.isrChange(p.Key, 1, 2, 3))
				}
			},
			"": func(t *rapid.T) {
				now := partitions()
				require.Len(t, now, len(model))
				for i, p := range now {
					require.Equal(t, model[i], p.Mirror.State)
				}
				for i, old := range before {
					p := now[i]
					require.Equal(t, mayTruncate[int32(i)], p.Mirror.Truncation != old.Mirror.Truncation)
					if mayTruncate[int32(i)] {
						require.Equal(t, p.LeaderEpoch, p.Mirror.Truncation.LeaderEpoch)
					}
					if mayTruncate[int32(i)] || p.Mirror.ReadOnly() && !old.Mirror.ReadOnly() {
						require.Greater(t, p.LeaderEpoch, old.LeaderEpoch)
					}
					if *p.Mirror != *old.Mirror {
						require.Greater(t, p.PartitionEpoch, old.PartitionEpoch)
					}
				}
				before, mayTruncate = now, map[int32]bool{}
				link := f.image.Link("a")
				require.Equal(t, []bool{isMirror(), paused, linkEnded}, []bool{f.image.Topic(topic.ID).IsMirror(), link.Paused, link.Ended})
				_, err := DeleteLink(f.scratch(), "a")
				require.Equal(t, all(ended), err == nil)

				rebuilt, _ := metadata.NewImage().Apply(f.image.Version(), slices.Collect(f.image.Records()))
				require.Equal(t, []any{link, f.image.Topic(topic.ID), now},
					[]any{rebuilt.Link("a"), rebuilt.Topic(topic.ID), slices.Collect(rebuilt.PartitionsOf(topic.ID))})
			},
		})
	})
}
