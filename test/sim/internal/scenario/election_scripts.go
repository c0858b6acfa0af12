//go:build sim

package scenario

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/test/internal/history"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

// electionScripts show who may lead once the ISR is gone.
var electionScripts = []script{
	{"last-in-sync-replica-loses-its-tail", unsynced.only(), func(s *stage) {
		s.write("a", "b")
		s.stop(6)
		s.write("c")
		s.stop(5)
		s.reaches("leader 4 isr [4] eligible [5]")
		s.writeTail(4, 2)
		s.cutPower(4)
		s.boot(4, 6)
		s.require(s.logOn(4).LogEndOffset() < 3, "broker 4 has lost no committed record")
		s.stays("leader -1 isr [] eligible [5]", 3*time.Second)
		s.boot(5)
		s.reaches("leader 5 isr [4 5 6] eligible []")
		s.requireKeys("a", "b", "c")
	}},
	{"all-replicas-lose-different-tails", unsynced.only(), func(s *stage) {
		// Each disk is later as if its machine had written back nothing after its copy was taken.
		copies := map[int32]world.Copy{}
		for _, id := range []int32{5, 4, 6} {
			s.write("a", "b")
			copies[id] = s.Machine(id).Copy()
		}
		s.writeDoomed("lost")
		s.cutPower(replicas...)
		for _, id := range replicas {
			s.Machine(id).Restore(copies[id])
		}
		s.newProducer()
		s.boot(4, 5)
		s.requireStored(4, 7, 0, 1, 2, 3)
		s.requireStored(5, 7, 0, 1)
		s.throughout(3*time.Second, "the election waits for the longest log", func() bool { return s.partition().Leader == metadata.NoBroker })
		s.boot(6)
		s.reaches("leader 6 isr [4 5 6] eligible []")
		s.requireKeys("a", "b", "a", "b", "a", "b")
	}},
	{"restarted-leader-does-not-resume-its-epoch", usual.with("min.insync.replicas", "1").only(), func(s *stage) {
		s.write("a")
		s.stop(5, 6)
		before := s.partition().LeaderEpoch
		// The broker is back before its session ends, so that only its registration can end the epoch.
		s.keepDown(4, s.Machine(4).CutPower(0))
		s.boot(4)
		s.reaches("leader 4 isr [4] eligible []")
		s.require(s.partition().LeaderEpoch > before, "epoch %d is resumed", before)
		s.boot(5, 6)
	}},
	{"crashed-replica-leads-once-any-other-is-back", usual.only(), func(s *stage) {
		s.write("a")
		s.stop(5, 6)
		s.cutPower(4)
		s.boot(4)
		s.stays("leader -1 isr [] eligible [4 6]", 3*time.Second)
		s.boot(5)
		s.reaches("leader 4 isr [4 5] eligible []")
		s.boot(6)
		s.requireKeys("a")
	}},
	{"clean-stop-counts-once", unsynced.only(), func(s *stage) {
		s.write("a")
		s.stop(6, 5, 4)
		s.boot(4)
		s.reaches("leader 4 isr [4] eligible [5]")
		s.boot(5)
		s.write("b")
		s.stop(5)
		s.cutPower(4)
		s.boot(4)
		s.requireStored(4, 2, 0)
		s.stays("leader -1 isr [] eligible [5]", 3*time.Second)
		s.boot(5, 6)
		s.requireKeys("a", "b")
	}},
	{"empty-epoch-outranks-a-longer-tail", usual.alsoUnsynced(), func(s *stage) {
		s.write("a")
		heal := s.isolate(4)
		s.writeTail(4, 3)
		s.reaches("leader 5 isr [5 6] eligible []")
		s.until("broker 6 has recorded the new epoch", func() bool { return s.logOn(6).LatestEpoch() == s.partition().LeaderEpoch })
		time.Sleep(100 * time.Millisecond)
		s.kill(4, 6)
		s.wipe(5)
		heal()
		s.requireStored(4, 4, 0, 1, 2, 3)
		s.boot(4, 5, 6)
		s.reaches("leader 6 isr [4 5 6] eligible []")
		s.requireKeys("a")
	}},
	{"log-end-counts-only-for-the-process-that-gave-it", unsynced.only(), func(s *stage) {
		s.write("a")
		s.kill(6)
		s.write("b")
		s.kill(5, 4)
		s.boot(4, 5)
		// The controller has the answer of broker 4, and waits for that of 6 while 4 loses its log's end.
		asked, release := s.sent(peer.LogEnds, 4, string(s.key.Topic[:]), nil), s.hold(peer.LogEnds, []int32{6}, voters)
		s.boot(6)
		s.until("broker 4 has answered", func() bool { return *asked > 0 })
		time.Sleep(10 * time.Millisecond)
		s.requireStored(4, 2, 0, 1)
		s.cutPower(4)
		s.boot(4)
		s.require(s.logOn(4).LogEndOffset() < 2 && *asked == 1, "the answer of broker 4 is not out of date")
		release()
		s.reaches("leader 5 isr [4 5 6] eligible []")
		s.require(s.Logged("electing the longest logs") == 2, "the controller did not try to elect with the first answers")
	}},
	{"unclean-election-leaves-no-compacted-holes", compacting.alsoUnsynced(), func(s *stage) {
		s.write("a", "b")
		s.kill(6)
		s.until("broker 4 has compacted offset 0 away", func() bool {
			s.writeDoomed("a")
			time.Sleep(500 * time.Millisecond)
			return len(s.stored(4, 1)) == 0
		})
		s.stop(5, 4)
		s.boot(6)
		s.Add(history.Event{Kind: history.UncleanElection, Partition: partitionName})
		s.elect(s.controller(), kadm.ElectLiveReplica)
		s.reaches("leader 6 isr [6] eligible []")
		s.newProducer()
		s.boot(4, 5)
		s.reaches("leader 6 isr [4 5 6] eligible []")
		s.requireStored(4, 9, 0, 1)
		s.requireStored(5, 9, 0, 1)
	}},
	{"min-isr-changes-while-offline", unsynced.only(), func(s *stage) {
		s.write("a")
		s.stop(6)
		s.write("b")
		s.stop(5)
		s.cutPower(4)
		for _, minimum := range []int32{1, 3, 2} {
			s.configure("min.insync.replicas", fmt.Sprint(minimum))
			s.require(s.partition().MinISR == minimum, "the minimum is %d", s.partition().MinISR)
			s.stays("leader -1 isr [] eligible [4 5]", 100*time.Millisecond)
		}
		s.boot(5)
		s.until("broker 5 leads without the others", func() bool { return s.partition().Leader == 5 })
		s.boot(4, 6)
		s.requireKeys("a", "b")
	}},
}
