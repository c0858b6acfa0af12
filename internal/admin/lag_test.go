package admin

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestATopicsLagIsTheSumOverItsPartitions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		offset, failure := rapid.Int64Range(Unknown, 20), rapid.SampledFrom([]error{nil, nil, nil, errors.New("no answer")})
		var logs []LogBounds
		for range rapid.IntRange(1, 6).Draw(t, "partitions") {
			logs = append(logs, LogBounds{Start: offset.Draw(t, "start"), End: offset.Draw(t, "end")})
		}
		cache := baselines{}
		for range 4 {
			g := GroupLag{bounds: Bounds{"t": logs}, offsets: GroupOffsets{Err: failure.Draw(t, "group error")}}
			if rapid.Bool().Draw(t, "share") {
				g.group.Type = ShareGroup
			}
			for _, partition := range rapid.SliceOf(rapid.Int32Range(0, 7)).Draw(t, "committed") {
				g.offsets.add("t", partition, GroupOffset{At: offset.Draw(t, "at"), ShareLag: offset.Draw(t, "share lag"), Err: failure.Draw(t, "error")})
			}
			g.Topics = []TopicLag{g.sum("t", cache)}

			want := TopicLag{Topic: "t"}
			for _, p := range g.Partitions() {
				want.KnownLag += max(p.Lag, 0)
				if p.Lag == Unknown {
					want.UnknownParts++
				}
				want.Committed = want.Committed || p.Committed != Unknown
			}
			require.Equal(t, want, g.Topics[0])
		}
	})
}
