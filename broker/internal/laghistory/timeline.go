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
	// maxMarks bounds a timeline. With it, arrivals of the last week are known to within a quarter of their age.
	maxMarks = 96
	// finestWindow is the uncertainty that any wait may have and still be given as an estimate, and not as a bound.
	finestWindow = interval * 5 / 2
)

// mark says that the offsets from the previous mark's end up to end arrived between two times.
type mark struct {
	end       int64
	after, by second
}

// timeline records when the offsets of one partition arrived.
type timeline struct {
	// marks have rising ends and times. The first is for all that the log held at the first observation.
	marks []mark
	start int64
	// askedAt is when the latest observation was asked for.
	askedAt second
	// current means that the leader answered in the latest round.
	current bool
}

// end is the latest high watermark that was observed, or 0 before the first.
func (t *timeline) end() int64 {
	if len(t.marks) == 0 {
		return 0
	}
	return t.marks[len(t.marks)-1].end
}

// observe notes the bounds that the log had at some time from asked to answered.
func (t *timeline) observe(start, end int64, asked, answered second) {
	switch {
	case len(t.marks) == 0:
		t.marks = []mark{{end, longAgo, answered}}
	case end > t.end():
		if len(t.marks) == maxMarks {
			t.mergeTwoMarks(answered)
		}
		t.marks = appendWithin(t.marks, mark{end, t.askedAt, answered}, maxMarks)
	case end < t.end(): // An unclean election has truncated the log.
		t.marks = t.marks[:t.markOf(end-1)+1]
		t.marks[len(t.marks)-1].end = end
	}
	t.start, t.askedAt, t.current = start, asked, true
}

// mergeTwoMarks joins the neighbours whose common window is smallest compared with its age.
func (t *timeline) mergeTwoMarks(now second) {
	best, least := 0, math.Inf(1)
	for i := 1; i+1 < len(t.marks); i++ {
		by := t.marks[i+1].by
		if loss := float64(by-t.marks[i].after) / float64(now-by+1); loss < least {
			best, least = i, loss
		}
	}
	t.marks[best+1].after = t.marks[best].after
	t.marks = slices.Delete(t.marks, best, best+1)
}

// markOf returns the index of the mark that covers an offset, or the number of marks.
func (t *timeline) markOf(offset int64) int {
	return sort.Search(len(t.marks), func(i int) bool { return t.marks[i].end > offset })
}

// wait returns how long an offset has been in the log. One that had not arrived in the latest round counts as zero.
func (t *timeline) wait(offset int64, now second) admin.Wait {
	i := t.markOf(offset)
	if i == len(t.marks) {
		return admin.Wait{AtLeast: !t.current}
	}
	m := t.marks[i]
	least := now - m.by
	if i == 0 || m.by-m.after > max(finestWindow, least/4) {
		return admin.Wait{Seconds: int32(least), AtLeast: true}
	}
	// The offsets of a mark are taken to have arrived at an even rate.
	later := (float64(m.end-offset) - 0.5) / float64(m.end-t.marks[i-1].end)
	return admin.Wait{Seconds: max(1, int32(least)+int32(math.Round(later*float64(m.by-m.after))))}
}

// appendWithin is append for a slice that never has more than limit items, and so needs no room for more.
func appendWithin[T any](items []T, item T, limit int) []T {
	if len(items) == cap(items) {
		items = append(make([]T, 0, min(2*len(items)+1, limit)), items...)
	}
	return append(items, item)
}
