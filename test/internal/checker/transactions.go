package checker

import "github.com/ikada-io/ikada/test/internal/history"

// transaction is what is known about one transaction.
type transaction struct {
	name   string
	group  string       // whose offsets it commits
	state  history.Kind // the latest of Committing, Committed and Aborted, or none
	writes []*write
}

func (c *Checker) transaction(name string) *transaction {
	if c.txns[name] == nil {
		c.txns[name] = &transaction{name: name}
	}
	return c.txns[name]
}

func (c *Checker) advanceTransaction(e history.Event) {
	t := c.transaction(e.Txn)
	t.state = e.Kind
	switch e.Kind {
	case history.Committed:
		c.succeed(e.Client, "transactions committed", 1, perCommit)
	case history.Aborted:
		c.report.Counts["transactions aborted"]++
		for _, w := range t.writes {
			if w.shown {
				c.report.add(AbortedRead, "%s at %d of %s was read, and then %s was aborted", w.value, w.offset, w.partition(), t.name)
			}
		}
	}
}

// show notes that a read_committed reader got a write.
func (c *Checker) show(w *write, reader string) {
	if t := w.txn; t != nil && t.state != history.Committing && t.state != history.Committed {
		c.report.add(AbortedRead, "%s got %s at %d of %s, though %s had not committed", reader, w.value, w.offset, w.partition(), t.name)
		return
	}
	w.shown = true
}

// checkTransactions checks atomicity: if a read_committed reader got any write of a transaction, all of its
// writes must be in the final logs.
func (c *Checker) checkTransactions() {
	for _, t := range c.txns {
		if t.state != history.Committed && t.state != history.Aborted {
			c.report.Counts["transactions left open or in doubt"]++
		}
		var shown, missing *write
		for _, w := range t.writes {
			if w.shown {
				shown = w
			}
			if partition := w.partition(); !w.final && c.cleanup[partition.Topic] == history.Keep && len(c.log(partition).final) > 0 {
				missing = w
			}
		}
		if shown != nil && missing != nil {
			c.report.add(Torn, "%s has %s at %d of %s, but not %s at %d of %s",
				t.name, shown.value, shown.offset, shown.partition(), missing.value, missing.offset, missing.partition())
		}
	}
}
