package isr

import "slices"

// OfferReader reports whether a follower is in the committed ISR and has acknowledged the log up to offset.
// If so, it counts as having consumers for the rest of the epoch, and once it is out of the ISR, Propose asks
// for a new leader epoch.
func (t *Tracker) OfferReader(broker int32, offset int64) bool {
	f := t.follower(broker)
	if f == nil || f.end == unknown || f.end < offset || !slices.Contains(t.partition.ISR, broker) {
		return false
	}
	f.wasSentReaders = true
	return true
}
