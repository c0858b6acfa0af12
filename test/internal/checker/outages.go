package checker

import "github.com/ikada-io/ikada/test/internal/history"

// A topic that does not sync its writes may lose its latest records in an outage, and use their offsets again.
// What was sent to it before the cluster recovered is therefore revocable: it may be missing or repeated, but it
// must still be intact and on all replicas or none. What is sent afterwards is checked in full.

// beginOutage makes the writes to the unsynced topics revocable.
func (c *Checker) beginOutage() {
	c.inOutage, c.outages = true, c.outages+1
	for _, w := range c.sent[c.lastOutageAt:] {
		w.revocable = w.revocable || c.unsynced[w.partition().Topic]
	}
	c.lastOutageAt = len(c.sent)
	for partition, l := range c.logs {
		if c.unsynced[partition.Topic] {
			l.spans = nil
			clear(l.recovered)
			clear(l.at)
			clear(l.ends[false])
			clear(l.ends[true])
		}
	}
}

// exposed reports whether a partition may be losing records at this point of the history.
func (c *Checker) exposed(partition history.Partition) bool {
	return c.inOutage && c.unsynced[partition.Topic] || c.log(partition).losing
}

// mayNoticeLoss reports whether a client may yet find that an outage or an allowed loss has shortened a partition.
// That ends with the first write or read of a later record that is not revocable.
func (c *Checker) mayNoticeLoss(client string, partition history.Partition) bool {
	l := c.log(partition)
	return (c.outages > 0 && c.unsynced[partition.Topic] || l.lossy) && !l.recovered[client]
}

// noteRecovery notes that a client has written or read w.
func (c *Checker) noteRecovery(client string, w *write) {
	if l := c.log(w.partition()); (c.unsynced[w.partition().Topic] || l.lossy) && !w.revocable && w.offset >= l.lostFrom {
		l.recovered[client] = true
	}
}

// problem handles a violation that the run saw for itself.
func (c *Checker) problem(e history.Event) {
	if c.mayNoticeLoss(e.Client, e.Partition) {
		c.report.Counts["allowed losses that clients noticed"]++
		return
	}
	c.report.add(Anomaly(e.Name), "%s", e.Detail)
}
