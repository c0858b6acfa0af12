package diskwatch

import (
	"slices"
	"sync/atomic"
)

// operations tells the age of the oldest operation in flight on one disk. Operations are counted by the
// tick in which they began, so that none needs a lock, an allocation or the clock.
type operations struct {
	current atomic.Pointer[tickCount]
	// syncing is the number of written bytes that the syncs in flight have to store.
	syncing atomic.Int64
	// written is the number of bytes written since the last tick.
	written atomic.Int64

	// Only the Watcher's goroutine uses these. earlier is in order of age, oldest first.
	earlier   []*tickCount
	oldestAge int64
}

// tickCount counts the operations that began in one tick and have not ended.
type tickCount struct {
	tick     int64
	inFlight atomic.Int64
}

func (o *operations) begin() *tickCount {
	count := o.current.Load()
	count.inFlight.Add(1)
	return count
}

func (c *tickCount) end() { c.inFlight.Add(-1) }

// now returns the number of ticks so far.
func (o *operations) now() int64 { return o.current.Load().tick }

// advance begins the next tick, and returns the age in ticks of the oldest operation, or 0 if there is none.
func (o *operations) advance() int64 {
	// The count of the tick that ends is kept even if it is zero, since begin may be about to raise it.
	o.earlier = slices.DeleteFunc(o.earlier, func(c *tickCount) bool { return c.inFlight.Load() == 0 })
	o.earlier = append(o.earlier, o.current.Swap(&tickCount{tick: o.now() + 1}))
	o.oldestAge = 0
	if oldest := o.earlier[0]; oldest.inFlight.Load() > 0 {
		o.oldestAge = o.now() - oldest.tick
	}
	return o.oldestAge
}
