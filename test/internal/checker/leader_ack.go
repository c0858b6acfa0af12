package checker

import "github.com/ikada-io/ikada/test/internal/history"

// An acks=1 acknowledgement only says where the record is if it survives. Another replica may take over without
// it, and give its offset to another record. Once a reader has got it, it is promised like any other write.

// acknowledgeByLeader notes the offset that the leader gave to an acks=1 write.
func (c *Checker) acknowledgeByLeader(w *write, e history.Event) {
	w.acknowledged, w.claimed = true, e.Offset
	c.succeed(e.Client, "records acknowledged with acks=1", 1, perRecord)
}

// keepPlanned handles a Planned event. It marks the acks=1 writes since the Planning event that must be kept. It
// leaves out those at offsets that are not yet known to be committed, which a later fault may still take.
func (c *Checker) keepPlanned() {
	if c.planningFrom == nowhere {
		c.report.add(Incomplete, "a %s event has no %s event before it", history.Planned, history.Planning)
		return
	}
	for _, w := range c.sent[c.planningFrom:] {
		if w.leaderAck && w.acknowledged && w.claimed < c.log(w.partition()).committed {
			w.mustStay = true
			c.report.Counts["acks=1 records that planned changes had to keep"]++
		}
	}
	c.planningFrom = nowhere
}

// checkLeaderAcks checks that each acknowledged acks=1 write is at its offset, or else was lost at a time when
// that is allowed.
func (c *Checker) checkLeaderAcks() {
	for _, w := range c.sent {
		switch {
		case !w.leaderAck || !w.acknowledged:
		case w.offset != nowhere:
			if w.offset != w.claimed {
				c.report.add(Duplicate, "%s has %s at both %d and %d", w.partition(), w.value, w.claimed, w.offset)
			}
		case len(c.log(w.partition()).final) == 0 || c.cleanup[w.partition().Topic] != history.Keep:
		case w.mustStay:
			c.report.add(Lost, "%s lost %s at %d, sent with acks=1, though every change of leader was planned", w.partition(), w.value, w.claimed)
		default:
			c.report.Counts["acks=1 records lost in a failover"]++
		}
	}
}
