package checker

import (
	"slices"
	"time"

	"github.com/ikada-io/ikada/test/internal/history"
)

// A share group must never get a record again whose acceptance was confirmed. A deposed leader that has not learnt
// of its successor can still hand one out, as in Kafka, so only fetches from the same or a later leader epoch count.
// Below its final offsets, the group must have got every record, and must have got it again until a member accepted it.

// DeliveryLimit is the share.delivery.count.limit that a share group must have. Its members may leave a record
// unaccepted on purpose only on its first delivery.
const DeliveryLimit = 10

// exhaustionTime is ample for all of a record's deliveries, if each ends with the timeouts of a request and a lock.
const exhaustionTime = 2 * time.Minute

// shares is what is known of the share groups.
type shares struct {
	// acceptances counts the Accepted events.
	acceptances int
	accepted    map[sharedRecord]acceptance
	// fetchBegan has, for each client, the number of acceptances when it last sent a fetch.
	fetchBegan map[string]int
	// unanswered has the fetches whose outcome is not known, oldest first.
	unanswered map[slot][]shareFetch
	// unaccepted has the time of the last delivery of each record that no member has tried to accept.
	unaccepted map[delivery]time.Time
}

type shareFetch struct {
	client string
	began  time.Time
}

type delivery struct {
	group string
	write *write
}

func newShares() shares {
	return shares{
		accepted: map[sharedRecord]acceptance{}, fetchBegan: map[string]int{},
		unanswered: map[slot][]shareFetch{}, unaccepted: map[delivery]time.Time{},
	}
}

type sharedRecord struct {
	slot
	offset int64
}

// An acceptance is the first confirmed one of a record. Its serial is the number of acceptances before it.
type acceptance struct {
	serial int
	epoch  int32
}

func (c *Checker) beginAcquiring(e history.Event) {
	s := slot{e.Group, e.Partition}
	c.shares.fetchBegan[e.Client] = c.shares.acceptances
	c.shares.unanswered[s] = append(c.shares.unanswered[s], shareFetch{e.Client, e.Time})
}

// answered takes a client's latest fetch from the unanswered ones.
func (s *shares) answered(at slot, client string) {
	for i, fetch := range slices.Backward(s.unanswered[at]) {
		if fetch.client == client {
			s.unanswered[at] = slices.Delete(s.unanswered[at], i, i+1)
			return
		}
	}
}

func (c *Checker) acquire(e history.Event) {
	c.shares.answered(slot{e.Group, e.Partition}, e.Client)
	c.report.Counts["records acquired"] += len(e.Records)
	for _, r := range e.Records {
		if w := c.place(e.Partition, r); w != nil {
			c.show(w, e.Client)
			bit := c.groupBit(e.Group)
			if w.readBy |= bit; w.acceptedBy&bit == 0 {
				c.shares.unaccepted[delivery{e.Group, w}] = e.Time
			}
		}
		earlier, ok := c.shares.accepted[sharedRecord{slot{e.Group, e.Partition}, r.Offset}]
		if ok && earlier.serial < c.shares.fetchBegan[e.Client] && earlier.epoch <= e.Epoch {
			c.report.add(Redelivered, "%s accepted %s at %d of %s by leader epoch %d, and %s got it again in epoch %d",
				e.Group, r.Value, r.Offset, e.Partition, earlier.epoch, e.Client, e.Epoch)
		}
	}
}

func (c *Checker) beginAccepting(e history.Event) {
	for _, r := range e.Records {
		if w := c.writes[r.Value]; w != nil {
			w.acceptedBy |= c.groupBit(e.Group)
			delete(c.shares.unaccepted, delivery{e.Group, w})
		}
	}
}

func (c *Checker) accept(e history.Event) {
	c.succeed(e.Client, "acknowledgements confirmed", 1, perCommit)
	for _, r := range e.Records {
		key := sharedRecord{slot{e.Group, e.Partition}, r.Offset}
		if _, ok := c.shares.accepted[key]; !ok {
			c.shares.accepted[key] = acceptance{c.shares.acceptances, e.Epoch}
		}
	}
	c.shares.acceptances++
}

// checkAccepted is given a record that a group has passed. If a member has released it, or let its lock run out, the
// broker may drop it only at the delivery limit. Each of the other deliveries must then have been a fetch whose
// answer was lost.
func (c *Checker) checkAccepted(s slot, p placed) {
	delivered, unaccepted := c.shares.unaccepted[delivery{s.group, p.write}]
	if !unaccepted || p.revocable {
		return
	}
	var unanswered int
	for _, fetch := range c.shares.unanswered[s] {
		if fetch.began.Sub(delivered).Abs() <= exhaustionTime {
			unanswered++
		}
	}
	if unanswered >= DeliveryLimit-1 {
		c.report.Counts["shared records that may have reached the delivery limit"]++
		return
	}
	c.report.add(Skipped, "%s has passed %s at %d of %s, which no member accepted", s.group, p.value, p.offset, s.partition)
}
