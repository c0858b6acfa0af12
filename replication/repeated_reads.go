package replication

import (
	"sync/atomic"
	"time"
)

// recheckInterval limits how often repeated reads of one partition have a batch checksummed again.
const recheckInterval = time.Second

// repeatedReads notices a consumer that asks again for a batch which it has just been sent. That is
// the only sign of a batch that became corrupt after the broker wrote or checksummed it, since Kafka's
// protocol lets no consumer report one. It takes no lock, and may miss a repeat.
type repeatedReads struct {
	// recent holds the offsets of recent reads that were not empty, plus one, each at its hash.
	recent      [8]atomic.Int64
	lastRecheck atomic.Int64 // in Unix nanoseconds
}

func (p *Partition) noteRead(offset int64) bool {
	if p.repeatedReads.Load() == nil {
		p.repeatedReads.CompareAndSwap(nil, new(repeatedReads))
	}
	return p.repeatedReads.Load().note(offset)
}

// note takes the offset of a read that was not empty, and reports whether its first batch is due to be
// checksummed again.
func (r *repeatedReads) note(offset int64) bool {
	const goldenRatio = 0x9e3779b97f4a7c15 // Fibonacci hashing spreads offsets that rise in equal steps.
	if r.recent[uint64(offset)*goldenRatio>>61].Swap(offset+1) != offset+1 {
		return false
	}
	now, last := time.Now().UnixNano(), r.lastRecheck.Load()
	return (now-last >= int64(recheckInterval) || now < last) && r.lastRecheck.CompareAndSwap(last, now)
}
