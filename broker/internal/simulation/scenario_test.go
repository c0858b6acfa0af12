package simulation

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

// scenario is a scripted simulation of one partition on the brokers 1, 2 and 3, led by 1. Broker 4 is spare.
// Every check of the random simulation applies too, besides what the script expects.
type scenario struct {
	*partitionModel
	writer *producer
}

func play(t *testing.T, configs []string, script func(*scenario)) { playOn(t, false, configs, script) }

// playOn is play with or without the journal.
func playOn(t *testing.T, journaled bool, configs []string, script func(*scenario)) {
	variants := [][]string{configs}
	if _, set := pairs(configs)["flush.messages"]; !set {
		variants = append(variants, slices.Concat(configs, unsynced))
	}
	for _, configs := range variants {
		simulate(t, 1, func(s *sim) {
			s.journaled = journaled
			s.start(4)
			script(newScenario(s, configs))
		})
	}
}

// unsynced is for a script that loses unflushed records. A script that leaves flush.messages open is
// played both with it and with the default.
var unsynced = []string{"flush.messages=" + neverFlush}

func newScenario(s *sim, configs []string) *scenario {
	l := s.createTopic("t", pairs(configs), []int32{1, 2, 3})[0]
	s.runFor(time.Second)
	return &scenario{l, l.newProducer()}
}

func (c *scenario) partition() *metadata.Partition { return c.quorum.image().Partition(c.key) }

func (c *scenario) logOn(id int32) *storage.Log { return c.machine(id).process.logs[c.key] }

func (c *scenario) until(what string, holds func() bool) {
	c.require(c.runUntil(30*time.Second, holds), "gave up waiting until %s", what)
}

func (c *scenario) state() string {
	p := c.partition()
	return fmt.Sprintf("leader %d isr %v eligible %v", p.Leader, p.ISR, p.ELR)
}

// reaches waits for a state, and stays requires that it lasts.
func (c *scenario) reaches(state string) { c.until(state, func() bool { return c.state() == state }) }

func (c *scenario) stays(state string, length time.Duration) {
	c.require(!c.runUntil(length, func() bool { return c.state() != state }), "wanted %s, not %s", state, c.state())
}

func (c *scenario) acknowledge(p *producer) {
	c.until("the write is acknowledged", func() bool { return p.unacknowledged == nil })
}

func (c *scenario) write(keys ...string) {
	for _, key := range keys {
		c.writer.write(false, c.record(key, false))
		c.acknowledge(c.writer)
	}
}

// writeTail appends records to a leader with acks=1.
func (c *scenario) writeTail(id int32, count int) {
	for range count {
		_, err := c.machine(id).process.leaderOf(c.partitionModel).Append(batch.Build([]batch.Record{c.record("tail", false)}), replication.AckLeader)
		c.require(err == nil, "broker %d refuses a write: %v", id, err)
		c.runFor(10 * time.Millisecond)
	}
}

func (c *scenario) boot(ids ...int32) {
	for _, id := range ids {
		c.machine(id).boot()
		c.until("it is live", func() bool { return c.machine(id).process.joined && c.quorum.isLive(id) })
	}
}

func (c *scenario) crash(ids ...int32) {
	for _, id := range ids {
		c.machine(id).crash()
		c.until("it is fenced", func() bool { return !c.quorum.isLive(id) })
	}
}

func (c *scenario) stop(ids ...int32) {
	for _, id := range ids {
		c.machine(id).process.stop()
		c.until("it has stopped", func() bool { return c.quorum.image().Broker(id).State == metadata.Fenced })
	}
}

// rewind simulates a power cut after which the disk is exactly an earlier copy of itself.
func (c *scenario) rewind(id int32, disk *memfs.FS) {
	m := c.machine(id)
	m.crash()
	m.loseData(true, func() { m.disk = disk })
}

func (c *scenario) flipLastByte(id int32) {
	m, file := c.machine(id), path.Join(simDataDir, c.dir, "00000000000000000000.log")
	data, _ := vfs.ReadFile(m.disk, file)
	data[len(data)-1] ^= 1
	c.require(vfs.ReplaceFile(m.disk, file, data) == nil, "cannot write %s", file)
	c.corruptOn = m
}

func (c *scenario) requireNoLoss() {
	c.require(!c.lossy, "the script has destroyed more than the guarantees cover")
}

func TestScenarioTheLastInSyncReplicaLosesItsTail(t *testing.T) {
	play(t, unsynced, func(c *scenario) {
		c.write("a", "b")
		c.stop(3)
		c.write("c")
		c.stop(2)
		c.reaches("leader 1 isr [1] eligible [2]")
		c.writeTail(1, 2)
		c.machine(1).cutPower(0)
		c.boot(1, 3)
		c.stays("leader -1 isr [] eligible [2]", 10*time.Second)
		c.boot(2)
		c.reaches("leader 2 isr [1 2 3] eligible []")
		c.requireNoLoss()
	})
}

func TestScenarioAllThreeReplicasLoseDifferentTails(t *testing.T) {
	play(t, unsynced, func(c *scenario) {
		disks := map[int32]*memfs.FS{}
		for _, id := range []int32{2, 1, 3} {
			c.write("a", "b")
			disks[id] = c.machine(id).disk.Kill()
		}
		c.write("lost")
		for id := int32(1); id <= 3; id++ {
			c.rewind(id, disks[id])
		}
		c.boot(1, 2)
		c.runFor(10 * time.Second)
		c.require(c.partition().Leader == metadata.NoBroker, "an election did not wait for the longest log")
		c.boot(3)
		c.reaches("leader 3 isr [1 2 3] eligible []")
		c.require(c.end() == 6 && c.logOn(1).LogEndOffset() == 6, "6 records should be left, not %d", c.logOn(1).LogEndOffset())
	})
}

func TestScenarioADelayedISRExpansionForABrokerThatRestartedEmpty(t *testing.T) {
	play(t, nil, func(c *scenario) {
		c.crash(3)
		c.write("a", "b")
		deliverRequest := c.sever(route{1, quorumHost})
		c.boot(3)
		c.runFor(200 * time.Millisecond)
		c.require(c.logOn(3).LogEndOffset() == 2, "broker 3 has not caught up")
		c.machine(3).wipe()
		reconnect := c.sever(route{3, 1})
		c.boot(3)
		epoch := c.partition().PartitionEpoch
		deliverRequest()
		c.until("the request is judged", func() bool { return c.partition().PartitionEpoch > epoch })
		c.stays("leader 1 isr [1 2] eligible []", 5*time.Second)
		reconnect()
	})
}

func TestScenarioAFollowerIsAwayWhileATombstoneAndAnAbortMarkerAreCleaned(t *testing.T) {
	play(t, compacting, func(c *scenario) {
		c.write("deleted")
		transaction := c.newProducer()
		transaction.write(true, c.record("aborted", false))
		c.acknowledge(transaction)
		c.crash(3)
		c.writer.write(false, c.record("deleted", true))
		c.acknowledge(c.writer)
		transaction.endTransaction(false)
		c.acknowledge(transaction)
		// The producer's next marker would reveal what it aborted to a replica that missed this one.
		transaction.write(true, c.record("committed", false))
		c.acknowledge(transaction)
		transaction.endTransaction(true)
		for range 12 {
			c.write("filler")
			c.runFor(time.Second)
		}
		left, _ := readRecords(c.logOn(1), 0, 4)
		c.require(len(left) == 0, "the leader still has %v", left)
		c.boot(3)
	})
}

func TestScenarioATopicIsDeletedAndRecreatedWhileABrokerIsDown(t *testing.T) {
	play(t, nil, func(old *scenario) {
		old.write("a", "b", "c")
		old.stop(3)
		old.deleteTopic()
		c := newScenario(old.sim, nil)
		c.write("x")
		c.require(c.quorum.image().DeletedTopic(old.key.Topic) != nil, "the deletion was forgotten before broker 3 confirmed it")
		c.boot(3)
		c.reaches("leader 1 isr [1 2 3] eligible []")
		entries, _ := c.machine(3).disk.List(simDataDir)
		c.require(!slices.ContainsFunc(entries, func(e vfs.Entry) bool { return strings.HasSuffix(e.Name, "-stray") }), "the old log was kept")
	})
}

func TestScenarioADirectoryThatTheMetadataDoesNotKnowIsKept(t *testing.T) {
	play(t, nil, func(c *scenario) {
		c.write("a")
		_, err := c.machine(4).process.logManager.Create(storage.ID{TopicID: [16]byte{99}, Topic: "unknown"}, storage.Config{})
		c.require(err == nil, "%v", err)
		c.stop(4)
		c.boot(4)
		entries, _ := c.machine(4).disk.List(simDataDir)
		c.require(slices.ContainsFunc(entries, func(e vfs.Entry) bool { return strings.HasSuffix(e.Name, "-stray") }), "it is not among %v", entries)
	})
}

func TestScenarioNothingCommitsBelowTheMinimum(t *testing.T) {
	play(t, nil, func(c *scenario) {
		c.write("a")
		c.stop(3, 2)
		c.writeTail(1, 1)
		c.runFor(5 * time.Second)
		c.require(c.end() == 1, "a record that one replica has is shown")
		c.boot(2, 3)
	})
}

func TestScenarioTheHighWatermarkWaitsForARemovalThatIsNotCommitted(t *testing.T) {
	play(t, nil, func(c *scenario) {
		regain, reconnect := c.loseQuorum(), c.sever(route{3, 1})
		c.writer.write(false, c.record("a", false))
		c.runFor(10 * time.Second)
		c.require(c.end() == 0, "a record is shown that broker 3 lacks")
		regain()
		c.acknowledge(c.writer)
		reconnect()
	})
}

func TestScenarioTheHighWatermarkWaitsForAnAdditionThatIsOnlyProposed(t *testing.T) {
	play(t, nil, func(c *scenario) {
		c.crash(3)
		c.write("a")
		hold := c.sever(route{3, 1})
		c.boot(3)
		c.runFor(100 * time.Millisecond)
		tellLeader := c.sever(route{quorumHost, 1})
		hold()
		c.reaches("leader 1 isr [1 2 3] eligible []")
		reconnect := c.sever(route{1, 3})
		c.writer.write(false, c.record("b", false))
		c.runFor(time.Second)
		c.require(c.end() == 1, "a record is shown that broker 3 lacks")
		tellLeader()
		reconnect()
	})
}

func TestScenarioAReassignmentKeepsItsOldReplicasUntilTheNewAreInSync(t *testing.T) {
	play(t, nil, func(c *scenario) {
		c.write("a")
		reconnect := c.sever(route{4, 1})
		c.reassign(4)
		c.stays("leader 1 isr [1 2 3] eligible []", 5*time.Second)
		reconnect()
		c.reaches("leader 4 isr [4] eligible []")
	})
}

func TestScenarioADeposedLeadersTailIsCutAndItsWriteFails(t *testing.T) {
	play(t, nil, func(c *scenario) {
		c.write("a")
		heal := c.sever(c.around(1)...)
		c.writeTail(1, 3)
		c.write("b", "c")
		c.reaches("leader 2 isr [2 3] eligible []")
		heal()
		c.reaches("leader 2 isr [1 2 3] eligible []")
	})
}

func TestScenarioAFollowerNeitherTakesNorAcknowledgesAnOlderEpoch(t *testing.T) {
	play(t, nil, func(c *scenario) {
		c.write("a")
		tellLeader := c.sever(route{quorumHost, 1})
		c.reassign(1, 3) // dropping a replica starts a new epoch under the same leader
		c.runFor(100 * time.Millisecond)
		c.require(c.partition().LeaderEpoch == 1, "the epoch has not changed")
		c.writeTail(1, 1)
		c.runFor(500 * time.Millisecond)
		c.require(c.logOn(3).LogEndOffset() == 1, "a follower has taken records from an epoch that is over")
		tellLeader()
	})
}

func TestScenarioARestartedLeaderDoesNotResumeItsEpoch(t *testing.T) {
	play(t, []string{"flush.messages=1"}, func(c *scenario) {
		c.write("a")
		c.stop(2, 3)
		epoch := c.partition().LeaderEpoch
		c.machine(1).cutPower(0)
		c.boot(1)
		c.reaches("leader 1 isr [1] eligible [3]")
		c.require(c.partition().LeaderEpoch > epoch, "epoch %d is resumed", epoch)
		c.boot(2, 3)
	})
}

func TestScenarioACleanStopCountsOnce(t *testing.T) {
	play(t, unsynced, func(c *scenario) {
		c.write("a")
		c.stop(3, 2, 1)
		c.boot(1)
		c.reaches("leader 1 isr [1] eligible [2]")
		c.boot(2)
		c.write("b")
		c.stop(2)
		c.machine(1).cutPower(0)
		c.boot(1)
		c.stays("leader -1 isr [] eligible [2]", 5*time.Second)
		c.boot(2, 3)
		c.requireNoLoss()
	})
}

func TestScenarioAReplicaThatIsHarmedWhileDownDoesNotLead(t *testing.T) {
	for name, harm := range map[string]func(*scenario){
		"its log is missing":             func(c *scenario) { c.stop(1); c.machine(1).deleteLog(c.partitionModel) },
		"its flushed tail is unreadable": func(c *scenario) { c.crash(1); c.flipLastByte(1) },
	} {
		t.Run(name, func(t *testing.T) {
			play(t, []string{"flush.messages=1"}, func(c *scenario) {
				c.write("a", "b", "c")
				c.stop(3, 2)
				harm(c)
				c.boot(1)
				c.stays("leader -1 isr [] eligible [2]", 5*time.Second)
				c.boot(2, 3)
				c.requireNoLoss()
			})
		})
	}
}

func TestScenarioAnEmptyEpochOutranksALongerTail(t *testing.T) {
	play(t, nil, func(c *scenario) {
		c.write("a")
		heal := c.sever(c.around(1)...)
		c.writeTail(1, 3)
		c.reaches("leader 2 isr [2 3] eligible []")
		c.runFor(100 * time.Millisecond)
		c.crash(1, 3)
		c.machine(2).wipe()
		heal()
		c.boot(1, 2, 3)
		c.reaches("leader 3 isr [1 2 3] eligible []")
	})
}

func TestScenarioALogEndCountsOnlyForTheProcessThatGaveIt(t *testing.T) {
	play(t, unsynced, func(c *scenario) {
		c.write("a")
		c.crash(3)
		c.write("b")
		c.crash(2, 1)
		c.boot(1, 2)
		var answers decide.LogEndQuery
		c.quorum.askLogEnds(c.partition(), []int32{1, 2}, func(q decide.LogEndQuery) { answers = q })
		c.until("both have answered", func() bool { return answers.Partition != nil })
		c.machine(1).cutPower(0)
		c.boot(1)
		silence := c.sever(route{2, quorumHost})
		c.boot(3)
		third := c.machine(3).process
		answers.Answers[3] = decide.LogEndAnswer{BrokerEpoch: third.self.Epoch, End: third.manager.LogEnds([]metadata.TopicIDPartition{c.key})[0]}
		c.quorum.initiate(func(d *decide.Draft) { decide.ElectLongestLogs(d, []decide.LogEndQuery{answers}) })
		silence()
		c.reaches("leader 2 isr [1 2 3] eligible []")
	})
}

func TestScenarioAFailedWriteStopsTheBrokerUncleanly(t *testing.T) {
	play(t, nil, func(c *scenario) {
		c.write("a")
		failed := c.machine(1).process
		failed.failDisk()
		c.write("b")
		c.require(!failed.alive(), "the broker runs on")
		c.until("it is back", func() bool { return c.machine(1).process != nil })
		c.require(c.machine(1).process.logManager.CleanShutdownEpoch() == 0, "it left the marker of a clean stop")
	})
}

func TestScenarioARepeatedWriteWaitsLikeTheFirst(t *testing.T) {
	play(t, nil, func(c *scenario) {
		regain, heal := c.loseQuorum(), c.sever(route{3, 1})
		c.writer.write(false, c.record("a", false))
		c.runFor(5 * time.Second)
		c.require(c.writer.unacknowledged != nil && c.logOn(1).LogEndOffset() == 1, "the repeats were acknowledged, or written")
		heal()
		regain()
	})
}

func TestScenarioAnUncleanElectionLeavesNoCompactedHoles(t *testing.T) {
	play(t, compacting, func(c *scenario) {
		c.write("a", "b")
		c.crash(3)
		for range 5 {
			c.write("a")
			c.runFor(time.Second)
		}
		c.stop(2, 1)
		c.boot(3)
		c.runFor(100 * time.Millisecond)
		c.electUnclean()
		c.reaches("leader 3 isr [3] eligible []")
		c.boot(1, 2)
		c.reaches("leader 3 isr [1 2 3] eligible []")
		kept, _ := readRecords(c.logOn(1), 0, 2)
		c.require(len(kept) == 2, "broker 1 has only %v", kept)
	})
}
