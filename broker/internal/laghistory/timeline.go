package laghistory

import (
	"math"
	"slices"
	"sort"
	"time"

	"github.com/ikada-io/ikada/internal/admin"
)

// second is a time, in whole seconds since the Service was made.
type second int32

const (
	interval = second(admin.LagInterval / time.Second)
	// longAgo stands for a time before the first observation.
	longAgo second = math.MinInt32
	// maxArrivals bounds a timeline. With it, arrivals of the last week are known to within a quarter of their age.
	maxArrivals = 96
	// finestWindow is the uncertainty that any wait may have and still be given as an estimate, and not as a bound.
	finestWindow = interval * 5 / 2
)

// arrival says that the offsets from the previous one's end up to end arrived between two times.
type arrival struct {
	end       int64
	after, by second
}

// timeline records when the offsets of one partition arrived.
type timeline struct {
	// arrivals have rising ends and times. The first is for all that the log held at the first observation.
	arrivals []arrival
	start    int64
	// askedAt is when the latest observation was asked for.
	askedAt second
	// current means that the leader answered in the latest round.
	current bool
}

// end is the latest high watermark that was observed, or 0 before the first.
func (t *timeline) end() int64 {
	if len(t.arrivals) == 0 {
		return 0
	}
	return t.arrivals[len(t.arrivals)-1].end
}

// observe notes the bounds that the log had at some time from asked to answered.
func (t *timeline) observe(start, end int64, asked, answered second) {
	switch {
	case len(t.arrivals) == 0:
		t.arrivals = []arrival{{end, longAgo, answered}}
	case end > t.end():
		if len(t.arrivals) == maxArrivals {
			t.mergeTwoArrivals(answered)
		}
		t.arrivals = appendWithin(t.arrivals, arrival{end, t.askedAt, answered}, maxArrivals)
	case end < t.end(): // An unclean election has truncated the log.
		t.arrivals = t.arrivals[:t.arrivalOf(end-1)+1]
		t.arrivals[len(t.arrivals)-1].end = end
	}
	t.start, t.askedAt, t.current = start, asked, true
}

// mergeTwoArrivals joins the neighbours whose common window is smallest compared with its age.
func (t *timeline) mergeTwoArrivals(now second) {
	best, least := 0, math.Inf(1)
	for i := 1; i+1 < len(t.arrivals); i++ {
		by := t.arrivals[i+1].by
		if loss := float64(by-t.arrivals[i].after) / float64(now-by+1); loss < least {
			best, least = i, loss
		}
	}
	t.arrivals[best+1].after = t.arrivals[best].after
	t.arrivals = slices.Delete(t.arrivals, best, best+1)
}

// arrivalOf returns the index of the arrival that covers an offset, or the number of arrivals.
func (t *timeline) arrivalOf(offset int64) int {
	return sort.Search(len(t.arrivals), func(i int) bool { return t.arrivals[i].end > offset })
}

// wait returns how long an offset has been in the log. One that had not arrived in the latest round counts as zero.
func (t *timeline) wait(offset int64, now second) admin.Wait {
	i := t.arrivalOf(offset)
	if i == len(t.arrivals) {
		return admin.Wait{AtLeast: !t.current}
	}
	a := t.arrivals[i]
	least := now - a.by
	if i == 0 || a.by-a.after > max(finestWindow, least/4) {
		return admin.Wait{Seconds: int32(least), AtLeast: true}
	}
	// Between the two times, the offsets are taken to have arrived at an even rate.
	later := (float64(a.end-offset) - 0.5) / float64(a.end-t.arrivals[i-1].end)
	return admin.Wait{Seconds: max(1, int32(least)+int32(math.Round(later*float64(a.by-a.after))))}
}

// appendWithin is append for a slice that never has more than limit items, and so needs no room for more.
func appendWithin[T any](items []T, item T, limit int) []T {
	if len(items) == cap(items) {
		items = append(make([]T, 0, min(2*len(items)+1, limit)), items...)
	}
	return append(items, item)
}
