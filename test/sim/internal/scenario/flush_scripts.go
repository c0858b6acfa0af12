//go:build sim

package scenario

import (
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
)

// flushScripts change flush.messages while a topic is in use.
var flushScripts = []script{
	{"replica-that-stops-flushing-is-not-eligible-after-a-power-cut", usual.alsoWithoutJournal(), func(s *stage) {
		s.changeFlushMessagesAmidEachKill("1", neverFlush, func(int) {
			s.write("b")
			s.stop(6)
			committed := s.logOn(5).HighWatermark()
			s.cutPower(4)
			s.stop(5)
			s.reaches("leader -1 isr [] eligible [4 5]")
			s.boot(4)
			s.require(s.logOn(4).LogEndOffset() < committed, "broker 4 has lost no committed record")
			s.stays("leader -1 isr [] eligible [5]", 300*time.Millisecond)
			s.boot(5, 6)
		})
	}},
	{"starting-to-flush-covers-earlier-records", unsynced.alsoWithoutJournal(), func(s *stage) {
		s.changeFlushMessagesAmidEachKill(neverFlush, "1", func(operation int) {
			if operation%2 == 0 {
				s.write("b")
			}
			committed := s.logOn(s.partition().Leader).HighWatermark()
			s.cutPower(replicas...)
			release := s.hold(peer.ReplicationV2, replicas, replicas)
			s.boot(replicas...)
			for _, id := range replicas {
				s.require(s.logOn(id).LogEndOffset() == committed, "broker %d has lost a committed record", id)
			}
			release()
		})
	}},
	{"follower-that-has-not-heard-of-the-change-flushes-too", unsynced.alsoWithoutJournal(), func(s *stage) {
		s.write("a")
		s.require(s.logOn(6).FlushedOffset() == 0, "broker 6 flushes already")
		release := s.holdMetadata(6)
		before := s.parts(4).Image().Version()
		go s.configure("flush.messages", "1")
		s.until("only the leader knows of the change", func() bool { return s.parts(4).Image().Version() > max(before, s.parts(6).Image().Version()) })
		time.Sleep(100 * time.Millisecond)
		s.write("b")
		s.require(s.state() == wholeISR && s.logOn(6).FlushedOffset() == 2, "broker 6 has not acknowledged a flushed record")
		release()
	}},
}

// changeFlushMessagesAmidEachKill changes the setting again and again. It kills broker 4 before each of the file
// operations that this takes there, and plays the rest after each. With operation -1 the broker is down throughout.
func (s *stage) changeFlushMessagesAmidEachKill(from, to string, rest func(operation int)) {
	const settles = 100 * time.Millisecond
	changesALog := func(op memfs.Op, path string) bool {
		return op != memfs.Open && op != memfs.Read && op != memfs.Space && !strings.Contains(path, "__cluster_metadata")
	}
	for operation, killed := -1, true; killed; operation++ {
		if s.awaitAllInSync(); s.partition().Leader != 4 {
			s.elect(s.controller(), kadm.ElectPreferredReplica)
		}
		s.configure("flush.messages", from)
		time.Sleep(settles)
		s.write("a")
		if killed = operation < 0; killed {
			s.kill(4)
		} else {
			s.Machine(4).Process.Before(changesALog, operation, func(op memfs.Op, path string) {
				s.Note("SCRIPT broker 4 is killed before the %s of %s", op, path)
				killed = true
				s.keepDown(4, s.Machine(4).Kill())
			})
		}
		s.configure("flush.messages", to)
		time.Sleep(settles)
		s.require(killed || operation > 0, "the change took no file operation")
		s.kill(4)
		s.boot(4)
		s.awaitAllInSync()
		rest(operation)
	}
}
