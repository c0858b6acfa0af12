package checker

import (
	"github.com/ikada-io/ikada/test/internal/history"
)

// A share group must never get a record again whose acceptance was confirmed. A deposed leader that has not learnt
// of its successor can still hand one out, as in Kafka, so only fetches from the same or a later leader epoch count.
// That no record is skipped follows from the group's final offsets, in checkGroups.

// shares is what is known of the share groups.
type shares struct {
	// acceptances counts the Accepted events.
	acceptances int
	accepted    map[sharedRecord]acceptance
	// fetchBegan has, for each client, the number of acceptances when it last sent a fetch.
	fetchBegan map[string]int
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

func (c *Checker) acquire(e history.Event) {
	c.report.Counts["records acquired"] += len(e.Records)
	for _, r := range e.Records {
		if w := c.place(e.Partition, r); w != nil {
			c.show(w, e.Client)
			w.readBy |= c.groupBit(e.Group)
		}
		earlier, ok := c.shares.accepted[sharedRecord{slot{e.Group, e.Partition}, r.Offset}]
		if ok && earlier.serial < c.shares.fetchBegan[e.Client] && earlier.epoch <= e.Epoch {
			c.report.add(Redelivered, "%s accepted %s at %d of %s by leader epoch %d, and %s got it again in epoch %d",
				e.Group, r.Value, r.Offset, e.Partition, earlier.epoch, e.Client, e.Epoch)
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
