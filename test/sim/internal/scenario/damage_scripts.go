//go:build sim

package scenario

import (
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/test/internal/segments"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

// damageScripts harm a replica's files, or have it miss what compaction removes.
var damageScripts = []script{
	{"replica-whose-log-is-missing-does-not-lead", usual.only(), func(s *stage) {
		s.harmLastLeader(func() {
			s.stop(4)
			s.disk(4).Delete(s.logDir(4))
		})
	}},
	{"replica-whose-flushed-tail-is-unreadable-does-not-lead", withoutJournal.with("flush.messages", "1").only(), func(s *stage) {
		s.harmLastLeader(func() {
			s.kill(4)
			s.corrupt(4, 2)
		})
	}},
	{"failed-write-stops-the-broker-uncleanly", usual.alsoUnsynced(), func(s *stage) {
		s.write("a")
		failing, fault := s.Machine(4).Process, &world.DiskFault{Ops: []memfs.Op{memfs.Write}, Share: 1}
		// Only one write fails, so nothing but the broker's caution keeps it from recording a clean stop.
		failing.Before(func(op memfs.Op, path string) bool { return op == memfs.Write && strings.HasPrefix(path, s.logDir(4)) }, 0, func(memfs.Op, string) {
			end := s.disk(4).Inject(fault)
			go end() // This runs once the write has failed.
		})
		s.write("b")
		s.until("broker 4 has ended, and is back", func() bool { return s.Machine(4).Process != failing && s.isLive(4) })
		s.require(fault.Struck == 1, "%d writes failed", fault.Struck)
		s.require(s.parts(4).Logs().CleanShutdownEpoch() == 0, "it left the marker of a clean stop")
	}},
	{"follower-misses-a-tombstone-and-an-abort-marker", compacting.alsoUnsynced(), func(s *stage) {
		s.write("deleted")
		producer := s.NewClient("transactional", kgo.TransactionalID("script"))
		end := s.beginTransaction(producer, "aborted")
		s.kill(6)
		s.writeTombstone("deleted")
		end(false)
		// The producer's next marker would reveal what it aborted to a replica that missed this one.
		s.beginTransaction(producer, "committed")(true)
		s.compactUntil(4, 4)
		s.requireStored(6, 4, 0, 1)
		s.boot(6)
		s.awaitAllInSync()
		s.requireStored(6, 5, 4)
	}},
	{"compacted-follower-keeps-the-only-sound-copy", compacting.with("index.interval.bytes", "1").only(), func(s *stage) {
		s.write("kept", "deleted")
		s.kill(6)
		s.writeTombstone("deleted")
		s.compactUntil(4, 3, 0)
		s.compactUntil(5, 3, 0)
		// Broker 6 has missed the tombstone, and so must drop its log. Nobody knows yet that no other is sound.
		s.requireStored(6, 3, 0, 1)
		s.stop(5)
		s.corrupt(5, 0)
		s.corrupt(4, 0)
		s.require(!s.isCorrupt(4), "broker 4 has found its corruption before broker 6 asks")
		s.boot(6)
		s.until("broker 4 has found its corruption", func() bool { return s.isCorrupt(4) })
		s.boot(5)
		s.AwaitWhole()
		for _, id := range replicas {
			s.requireStored(id, 3, 0)
		}
	}},
	{"damaged-logs-heal-whichever-leads", usual.only(), func(s *stage) {
		// Each replica has the only sound copy of one batch, so none can be copied to the others.
		var keys []string
		for round := range replicas {
			base := s.logOn(4).LogEndOffset()
			s.write("a", "b", "c")
			s.stop(replicas...)
			for i, id := range replicas {
				s.corrupt(id, base+int64((i+round)%3), base+int64((i+round+1)%3))
			}
			s.start(replicas...)
			s.AwaitWhole()
			keys = append(keys, "a", "b", "c")
			s.requireKeys(keys...)
			keys = append(keys, lastKey)
			s.awaitAllInSync()
		}
	}},
	{"batch-moves-within-a-gap", compacting.only(), func(s *stage) {
		s.write("a", "b", "b", "b", "b", "c", "d", "d", "d", "d", "e")
		s.write("b", "d")
		s.compactUntil(4, 11, 0, 5, 10)
		s.stop(6, 5, 4)
		segment, start, _ := s.findBatch(4, 5)
		s.disk(4).FlipGivenBit(segment, start+7, 1) // This is the last byte of the base offset, which no checksum covers.
		s.requireStored(4, 11, 0, 7, 10)
		s.boot(4, 5, 6)
		s.until("the batch is back at its offset", func() bool { return slices.Equal(s.stored(4, 11), []int64{0, 5, 10}) })
	}},
	{"segment-is-cut-between-flushed-batches", usual.with("flush.messages", "2").only(), func(s *stage) {
		s.write("a", "b", "c", "d")
		s.until("broker 6 has flushed every batch", func() bool { return s.logOn(6).FlushedOffset() == 4 })
		s.kill(6)
		segment, start, _ := s.findBatch(6, 3)
		s.disk(6).Cut(segment, start)
		release := s.holdReplication(6, 4)
		s.boot(6)
		s.require(s.isCorrupt(6), "broker 6 takes the cut for a tail that was never flushed")
		release()
		s.until("broker 6 is repaired", func() bool { return !s.isCorrupt(6) })
		s.awaitAllInSync()
		s.requireStored(6, 4, 0, 1, 2, 3)
	}},
}

// harmLastLeader requires that broker 4, the last replica in sync, does not lead again once harm has stopped it.
func (s *stage) harmLastLeader(harm func()) {
	s.write("a", "b", "c")
	s.stop(6, 5)
	harm()
	s.boot(4)
	s.stays("leader -1 isr [] eligible [5]", 3*time.Second)
	s.boot(5, 6)
	s.requireKeys("a", "b", "c")
}

// compactUntil writes until compaction has left a replica just the given offsets below another.
func (s *stage) compactUntil(id int32, below int64, left ...int64) {
	s.until("the log is compacted", func() bool {
		s.write("filler")
		time.Sleep(500 * time.Millisecond)
		return slices.Equal(s.stored(id, below), left)
	})
}

func (s *stage) isCorrupt(id int32) bool {
	_, corrupt := s.logOn(id).FirstCorruptOffset()
	return corrupt
}

// findBatch returns the segment of a replica that has the batch at an offset, and where in it the batch lies.
func (s *stage) findBatch(id int32, offset int64) (segment string, start, end int) {
	for _, path := range segments.Paths(s.disk(id).FS, s.logDir(id)) {
		s.succeed("read a segment", segments.EachBatch(s.disk(id).FS, path, func(b batch.Batch, after int) error {
			if b.BaseOffset() == offset {
				segment, start, end = path, after-len(b), after
			}
			return nil
		}))
	}
	s.require(segment != "", "broker %d has no batch at offset %d", id, offset)
	return segment, start, end
}

// corrupt flips a bit in the last byte of each of some batches.
func (s *stage) corrupt(id int32, offsets ...int64) {
	for _, offset := range offsets {
		segment, _, end := s.findBatch(id, offset)
		s.Note("SCRIPT offset %d on broker %d is corrupted", offset, id)
		s.disk(id).FlipBitAt(segment, end-1)
	}
}
