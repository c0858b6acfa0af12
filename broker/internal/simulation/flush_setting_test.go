package simulation

import (
	"testing"
	"time"
)

// changeFlushMessagesAmidKill changes the setting, and kills broker 1 before the given one of the file
// operations that this takes there. For -1 the broker is down throughout. It reports false once the
// number is beyond the last operation.
func (c *scenario) changeFlushMessagesAmidKill(value string, operation int) (killed bool) {
	if killed = operation < 0; killed {
		c.crash(1)
	} else {
		c.machine(1).process.crashAmid(c.partitionModel, operation, func() { killed = true })
	}
	c.configure("flush.messages", value)
	c.runFor(100 * time.Millisecond)
	c.crash(1)
	c.boot(1)
	c.until("all are in sync", func() bool { return len(c.partition().ISR) == 3 })
	return killed
}

// playWithEachKill changes the setting to value amid each possible kill, with and without the journal, and
// plays the rest of the script after each.
func playWithEachKill(t *testing.T, configs []string, value string, rest func(c *scenario, operation int)) {
	for _, journaled := range []bool{false, true} {
		for operation, killed := -1, true; killed && !t.Failed(); operation++ {
			playOn(t, journaled, configs, func(c *scenario) {
				c.write("a")
				killed = c.changeFlushMessagesAmidKill(value, operation)
				rest(c, operation)
			})
		}
	}
}

func TestScenarioAReplicaThatStopsFlushingNoLongerCountsAfterAPowerCut(t *testing.T) {
	playWithEachKill(t, []string{"flush.messages=1"}, neverFlush, func(c *scenario, _ int) {
		c.write("b")
		c.stop(3, 2)
		c.machine(1).cutPower(0)
		c.boot(1)
		c.stays("leader -1 isr [] eligible [2]", time.Second)
		c.boot(2, 3)
		c.requireNoLoss()
	})
}

func TestScenarioStartingToFlushCoversEarlierRecordsToo(t *testing.T) {
	playWithEachKill(t, unsynced, "1", func(c *scenario, operation int) {
		if c.flushing = true; operation%2 == 0 {
			c.write("b")
		}
		for id := int32(1); id <= 3; id++ {
			c.machine(id).cutPower(0)
			c.require(c.machine(id).reaches()[c.partitionModel] == c.end(), "broker %d has lost a committed record", id)
		}
		c.boot(1, 2, 3)
		c.requireNoLoss()
	})
}

func TestScenarioAFollowerThatHasNotHeardOfTheChangeFlushesToo(t *testing.T) {
	play(t, unsynced, func(c *scenario) {
		heal := c.sever(route{quorumHost, 3})
		c.configure("flush.messages", "1")
		c.runFor(100 * time.Millisecond)
		c.write("a")
		c.require(c.state() == "leader 1 isr [1 2 3] eligible []", "the state is %s", c.state())
		c.require(c.logOn(3).FlushedOffset() == 1, "broker 3 has acknowledged an unflushed record")
		heal()
	})
}
