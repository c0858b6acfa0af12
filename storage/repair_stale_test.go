package storage

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

// The other replica has been away since before the tombstones, so it has records that this log has compacted
// away, and cannot say what the offsets of the tombstones held.
func TestAReplicaThatMissedTombstonesRestoresOnlyWhatTheLogHad(t *testing.T) {
	t.Parallel()
	for _, segmentBytes := range []int64{0, 200} {
		for deleted := 1; deleted < 1<<4; deleted++ {
			for victim := range 4 {
				if deleted>>victim&1 == 1 {
					continue
				}
				t.Run(fmt.Sprintf("segments of %d, deleted %04b, corrupt %d", segmentBytes, deleted, victim), func(t *testing.T) {
					f := newFixture(t, compacted(segmentBytes), withJournal)
					for key := range 4 {
						f.put(fmt.Sprint(key), "v")
					}
					stale := f.replicaWith(f.batches())
					for key := range 4 {
						if deleted>>key&1 == 1 {
							f.put(fmt.Sprint(key), "")
						}
					}
					f.put("later", "v")
					f.removeTombstones()
					want := f.records()
					f.corruptBatch(int64(victim))
					f.requireRepairsItself(stale)
					require.Equal(t, want, f.records())
				})
			}
		}
	}
}
