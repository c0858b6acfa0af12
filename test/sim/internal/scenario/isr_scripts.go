//go:build sim

package scenario

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/peer"
)

// isrScripts show when a record is committed, while the ISR or the leader changes.
var isrScripts = []script{
	{"nothing-commits-below-the-minimum", usual.alsoUnsynced(), func(s *stage) {
		s.write("a")
		s.stop(6, 5)
		s.writeTail(4, 1)
		s.staysCommitted(1, 3*time.Second)
		err := s.writeOnce(s.admin, 4, "refused")
		s.require(errors.Is(err, kerr.NotEnoughReplicas), "a write with acks=all gets %v", err)
		s.boot(5, 6)
		s.requireKeys("a", "tail")
	}},
	{"high-watermark-waits-for-an-uncommitted-removal", usual.alsoUnsynced(), func(s *stage) {
		s.write("a")
		var releaseRequest func()
		proposals := s.proposals(func() { releaseRequest = s.hold(peer.Controller, []int32{4}, voters) })
		release := s.holdReplication(6, 4)
		b := s.send("b")
		s.until("the leader proposes to remove broker 6", func() bool { return *proposals > 0 })
		s.staysCommitted(1, 2*time.Second)
		s.require(s.logOn(5).LogEndOffset() == 2 && !b.acknowledged, "the write does not wait for broker 6 alone")
		releaseRequest()
		s.await(b)
		s.stays("leader 4 isr [4 5] eligible []", 100*time.Millisecond)
		release()
	}},
	{"high-watermark-waits-for-a-proposed-addition", usual.alsoUnsynced(), func(s *stage) {
		s.kill(6)
		s.write("a")
		var releaseMetadata func()
		s.proposals(func() { releaseMetadata = s.holdMetadata(4) })
		s.boot(6)
		s.reaches(wholeISR)
		release := s.holdReplication(4, 6)
		s.send("b")
		s.until("broker 5 has the record", func() bool { return s.logOn(5).LogEndOffset() == 2 })
		s.staysCommitted(1, time.Second)
		s.require(len(s.partitionOn(4).ISR) == 2, "the leader knows that broker 6 was added")
		releaseMetadata()
		release()
	}},
	{"delayed-expansion-for-a-broker-that-restarted-empty", usual.alsoUnsynced(), func(s *stage) {
		s.kill(6)
		s.write("a", "b")
		var deliver func()
		proposals := s.proposals(func() { deliver = s.hold(peer.Controller, []int32{4}, voters) })
		s.boot(6)
		s.until("the leader proposes to add broker 6", func() bool { return *proposals > 0 })
		s.wipe(6)
		release := s.holdReplication(6, 4)
		s.boot(6)
		s.requireStored(6, 2)
		answers := s.sent(peer.Controller, s.controller(), "", nil)
		deliver()
		s.until("the controller has judged the request", func() bool { return *answers > 0 })
		s.stays("leader 4 isr [4 5] eligible []", 2*time.Second)
		release()
	}},
	{"repeated-write-waits-like-the-first", usual.alsoUnsynced(), func(s *stage) {
		s.write("a")
		regain, release := s.loseQuorum(), s.holdReplication(6, 4)
		before, b := s.attempts, s.send("b")
		s.until("the producer has sent its batch again", func() bool { return s.attempts > before+1 })
		s.staysCommitted(1, time.Second)
		s.require(!b.acknowledged && s.logOn(4).LogEndOffset() == 2, "the repeat was acknowledged, or written")
		release()
		s.await(b)
		regain()
		s.requireKeys("a", "b")
	}},
	{"reassignment-keeps-old-replicas-until-the-new-are-in-sync", usual.alsoUnsynced(), func(s *stage) {
		s.write("a")
		release := s.holdReplication(1, 4)
		s.reassign(1)
		s.stays(wholeISR, 3*time.Second)
		s.require(s.partition().Reassignment != nil && s.logOn(1).LogEndOffset() == 0, "the reassignment does not wait for broker 1")
		release()
		s.reaches("leader 1 isr [1] eligible []")
		s.requireKeys("a")
	}},
	{"deposed-leader-cuts-its-tail-and-fails-its-write", usual.alsoUnsynced(), func(s *stage) {
		s.write("a")
		heal := s.isolate(4)
		s.writeTail(4, 3)
		outcome := make(chan error, 1)
		go func() { outcome <- s.writeOnce(s.NewClient("patient", waitsLong...), 4, "failed") }()
		s.reaches("leader 5 isr [5 6] eligible []")
		s.write("b", "c")
		s.require(s.logOn(4).LogEndOffset() > 4, "broker 4 has no tail")
		heal()
		err := <-outcome
		s.require(errors.Is(err, kerr.NotLeaderForPartition), "the write that waited at the deposed leader gets %v", err)
		s.reaches("leader 5 isr [4 5 6] eligible []")
		s.requireStored(4, 9, 0, 1, 2)
		s.requireKeys("a", "b", "c")
	}},
	{"follower-takes-nothing-from-an-older-epoch", usual.alsoUnsynced(), func(s *stage) {
		s.write("a")
		release := s.holdMetadata(4)
		go s.reassign(4, 6) // Dropping a replica starts a new epoch under the same leader.
		s.until("broker 6 is in a later epoch than its leader", func() bool { return s.partitionOn(6).LeaderEpoch > s.partitionOn(4).LeaderEpoch })
		time.Sleep(100 * time.Millisecond)
		s.writeTail(4, 1)
		s.staysCommitted(1, 500*time.Millisecond)
		s.requireStored(6, 2, 0)
		release()
		s.requireKeys("a", "tail")
	}},
}

// proposals counts the requests to change the ISR that broker 4 sends, and calls onFirst before the first leaves.
func (s *stage) proposals(onFirst func()) (count *int) {
	return s.sent(peer.Controller, 4, string(s.key.Topic[:]), onFirst)
}

// staysCommitted requires that the log of broker 4 is longer than its high watermark, and that this stays where it is.
func (s *stage) staysCommitted(records int64, length time.Duration) {
	s.throughout(length, "the leader holds back what a replica lacks", func() bool {
		return s.logOn(4).HighWatermark() == records && s.logOn(4).LogEndOffset() > records
	})
}
