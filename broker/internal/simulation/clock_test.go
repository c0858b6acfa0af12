package simulation

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing/synctest"
	"time"

	"github.com/tidwall/btree"
)

// clock runs a simulation one event at a time, in a synctest bubble. After each event it waits until all
// the brokers' goroutines are blocked. Those goroutines affect the rest of the simulation only through
// post, whose requests are run in a fixed order. So one seed always gives the same history, however Go
// schedules the goroutines.
type clock struct {
	random *rand.Rand
	began  time.Time
	events *btree.BTreeG[event]
	serial uint64
	timer  *time.Timer
	// held lists the actions that wait for a fault to end.
	held []func()
	// afterStep runs whenever all goroutines are blocked.
	afterStep func()

	steps int
	// digest is a hash of the times of all events, for checking that a run is repeatable.
	digest uint64
	trace  []string

	mu    sync.Mutex
	posts []post
	poke  chan struct{}
}

type event struct {
	at     time.Duration
	serial uint64
	run    func()
}

// post is an action that one of the brokers' goroutines has asked for. The posts of one step run in the
// order of their names.
type post struct {
	name string
	run  func()
}

func newClock(seed uint64) *clock {
	earlier := func(a, b event) bool { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.serial, b.serial)) < 0 }
	return &clock{
		random: rand.New(rand.NewPCG(seed, 0)), began: time.Now(), timer: time.NewTimer(0), poke: make(chan struct{}, 1),
		events: btree.NewBTreeGOptions(earlier, btree.Options{NoLocks: true}), afterStep: func() {},
	}
}

func (c *clock) now() time.Duration { return time.Since(c.began) }

// note adds a line to the trace, which is printed if the run fails.
func (c *clock) note(format string, arguments ...any) {
	c.trace = append(c.trace, fmt.Sprintf("%10.6f ", c.now().Seconds())+fmt.Sprintf(format, arguments...))
}

func (c *clock) chance(probability float64) bool { return c.random.Float64() < probability }

func (c *clock) upTo(limit time.Duration) time.Duration {
	return time.Duration(c.random.Int64N(int64(limit)))
}

func oneOf[T any](c *clock, choices ...T) T { return choices[c.random.IntN(len(choices))] }

// after schedules an event. It adds a little random delay, so that timers started by different events
// never fire at the same instant.
func (c *clock) after(delay time.Duration, run func()) {
	c.serial++
	c.events.Set(event{c.now() + delay + 1 + c.upTo(100*time.Microsecond), c.serial, run})
}

// interrupt runs an action before every other event.
func (c *clock) interrupt(run func()) {
	c.serial++
	c.events.Set(event{0, c.serial, run})
}

// every repeats an action for as long as it returns true.
func (c *clock) every(interval time.Duration, run func() bool) {
	c.after(interval, func() {
		if run() {
			c.every(interval, run)
		}
	})
}

// when runs an action now if it is possible, and otherwise tries again after each call of release.
func (c *clock) when(possible func() bool, run func()) {
	if possible() {
		run()
	} else {
		c.held = append(c.held, func() { c.when(possible, run) })
	}
}

func (c *clock) release() {
	for _, retry := range c.held {
		c.after(c.upTo(50*time.Millisecond), retry)
	}
	c.held = nil
}

// post queues an action for the end of the step. It is the only method that the brokers' goroutines may
// call. The action may schedule events, but must not wake any goroutine.
func (c *clock) post(name string, run func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.posts = append(c.posts, post{name, run})
	select {
	case c.poke <- struct{}{}:
	default:
	}
}

// rest waits until all goroutines are blocked, and then runs their posts.
func (c *clock) rest() {
	synctest.Wait()
	select {
	case <-c.poke:
	default:
	}
	c.mu.Lock()
	posts := c.posts
	c.posts = nil
	c.mu.Unlock()
	slices.SortStableFunc(posts, func(a, b post) int { return cmp.Compare(a.name, b.name) })
	for _, p := range posts {
		p.run()
	}
}

// runUntil reports whether done came true within the limit.
func (c *clock) runUntil(limit time.Duration, done func() bool) bool {
	expired := false
	c.after(limit, func() { expired = true })
	for {
		c.rest()
		c.afterStep()
		if finished := done(); finished || expired {
			return finished
		}
		next, _ := c.events.Min()
		if wait := next.at - c.now(); wait > 0 {
			c.timer.Reset(wait)
			select {
			case <-c.poke:
				continue
			case <-c.timer.C:
				c.rest()
			}
		}
		if next, _ = c.events.Min(); next.at <= c.now() {
			c.events.PopMin()
			c.steps++
			c.digest = c.digest*1099511628211 + uint64(next.at)
			next.run()
		}
	}
}

func (c *clock) runFor(length time.Duration) { c.runUntil(length, func() bool { return false }) }
