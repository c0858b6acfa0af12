// Package checker finds violations of the broker's guarantees in a history. Call [Checker.Add] with each event
// in order, and then [Checker.Finish]. The package does no I/O, and keeps a few hundred bytes for each write.
package checker

import (
	"time"

	"github.com/ikada-io/ikada/test/internal/history"
)

// Checker accumulates a history's events and the violations found in them.
type Checker struct {
	report   Report
	cleanup  map[string]history.Cleanup
	retained map[string]int
	unsynced map[string]bool
	healed   bool
	progress map[string]*progress // by client
	// The faults lasted from firstFault, which is zero before it, until healedAt.
	firstFault, healedAt time.Time

	writes map[string]*write // by value
	sent   []*write
	// planningFrom is the length of sent at the Planning event that is still open, or nowhere.
	planningFrom int
	// inOutage is true between an Outage and a Recovered event. lastOutageAt is the length of sent at the former.
	inOutage              bool
	outages, lastOutageAt int
	txns                  map[string]*transaction
	logs                  map[history.Partition]*log

	positions map[string]map[history.Partition]int64 // each reader's next offset
	groups    []string                               // the index is the group's bit in write.readBy
	commits   map[slot]*register
	resumes   map[slot]int64 // the final offsets
	shares    shares

	brokers
}

// log is what is known of one partition.
type log struct {
	at    map[int64]*write // every offset that was acknowledged or read
	final []placed
	// lastRun is the end of final that has no gap. Retention may overtake the final read, which then jumps ahead.
	lastRun []placed
	spans   []span
	ends    map[bool]map[int32]int64 // by isolation and leader epoch
	// committed is an offset below which all are known to be committed.
	committed int64
	// recovered has the clients that have worked normally since the latest outage or allowed loss.
	recovered map[string]bool
	// If lossy is set, the last loss that was allowed began at lostFrom, in lostInEpoch. losing is as in revoke.
	lossy, losing bool
	lostFrom      int64
	lostInEpoch   int32
	// givenUp has the offsets that a repair has left empty.
	givenUp []int64
	// abandoned has those of them that were not committed yet, each with the length of Checker.sent at the time.
	abandoned map[int64]int
	// first is the replica to which the others are compared.
	first *history.Event
}

// placed is a write at the offset where the final read found it.
type placed struct {
	offset int64
	*write
}

// New returns a checker that has seen nothing.
func New() *Checker {
	return &Checker{
		report:       Report{Counts: map[string]int{}, Faults: map[string]int{}, Violations: map[Anomaly]*Finding{}},
		planningFrom: nowhere,
		cleanup:      map[string]history.Cleanup{},
		unsynced:     map[string]bool{},
		retained:     map[string]int{},
		progress:     map[string]*progress{},
		writes:       map[string]*write{},
		txns:         map[string]*transaction{},
		logs:         map[history.Partition]*log{},
		positions:    map[string]map[history.Partition]int64{},
		commits:      map[slot]*register{},
		resumes:      map[slot]int64{},
		shares:       newShares(),
		brokers:      newBrokers(),
	}
}

// Add takes the next event.
func (c *Checker) Add(e history.Event) {
	switch e.Kind {
	case history.Topic:
		c.cleanup[e.Topic], c.retained[e.Topic], c.unsynced[e.Topic] = e.Cleanup, e.Retained, e.Unsynced
	case history.Workload:
		c.progress[e.Client] = &progress{stretch: max(1, e.Stretch)}
	case history.Fault:
		c.report.Faults[e.Name]++
		if c.firstFault.IsZero() {
			c.firstFault = e.Time
		}
	case history.Healed:
		c.healed, c.healedAt = true, e.Time
	case history.Planning:
		c.planningFrom = len(c.sent)
	case history.Planned:
		c.keepPlanned()
	case history.Outage:
		c.beginOutage()
	case history.Recovered:
		c.inOutage = false
	case history.Problem:
		c.problem(e)
	case history.Error:
		c.report.Counts["client errors"]++
	case history.Send:
		c.send(e)
	case history.Ack:
		c.acknowledge(e)
	case history.Committing, history.Committed, history.Aborted:
		c.advanceTransaction(e)
	case history.Seek:
		c.seek(e)
	case history.Read:
		c.read(e)
	case history.LogEnd:
		c.logEnd(e)
	case history.Storing, history.Stored, history.Fetched:
		c.groupOffset(e)
	case history.Acquiring:
		c.beginAcquiring(e)
	case history.Acquired:
		c.acquire(e)
	case history.Accepting:
		c.beginAccepting(e)
	case history.Accepted:
		c.accept(e)
	case history.FinalLog:
		c.finalRead(e)
	case history.FinalOffset:
		c.resumes[slot{e.Group, e.Partition}] = e.Offset
	case history.Replica:
		c.replica(e)
	case history.Observed:
		c.observe(e.Observation)
	case history.PowerCut, history.DataLoss:
		c.harm(e.Broker, e.Kind == history.PowerCut)
	case history.UncleanElection:
		c.allowUncleanElection(e.Partition)
	case history.GivenUp:
		c.giveUp(e)
	case history.View:
		c.view(e)
	case history.Viewed:
		c.checkViewed()
	default:
		c.report.add(Incomplete, "an event has the unknown kind %q", e.Kind)
	}
}

// Finish makes the checks that need the whole history.
func (c *Checker) Finish() Report {
	// If a violation ended the run early, the missing progress and final reads are no further violations.
	cutShort := !c.healed && len(c.report.Violations) > 0
	if !cutShort {
		c.checkProgress()
	}
	c.checkTransactions()
	c.checkOrder()
	c.checkGroups()
	c.checkLosses()
	c.checkLeaderAcks()
	for partition, l := range c.logs {
		c.checkSpans(partition, l)
		c.checkFinalEnd(partition, l)
		if !cutShort && len(l.at) > 0 && (len(l.final) == 0 || l.first == nil) {
			c.report.add(Incomplete, "%s lacks its final read or its replicas", partition)
		}
	}
	return c.report
}

func (c *Checker) log(partition history.Partition) *log {
	l := c.logs[partition]
	if l == nil {
		l = &log{
			at: map[int64]*write{}, recovered: map[string]bool{}, abandoned: map[int64]int{},
			ends: map[bool]map[int32]int64{false: {}, true: {}},
		}
		c.logs[partition] = l
	}
	return l
}

// Failed reports whether a violation has been found so far, so that a run can end at once.
func (c *Checker) Failed() bool { return len(c.report.Violations) > 0 }

// Report returns what has been found so far, without the checks that need the whole history.
func (c *Checker) Report() Report { return c.report }
