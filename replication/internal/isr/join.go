package isr

import "time"

// A follower joins the ISR once its durable offset has reached the high watermark. Under steady load,
// one whose disk is a little slower than the others', or that is further away, never does, although
// it keeps up. So if a follower has fetched all that is committed, or was at the end of the log a
// moment ago, and still has not joined, the high watermark pauses until its answer arrives.

const (
	// MaxJoinPause is how long the high watermark waits for a follower outside the ISR.
	MaxJoinPause = 200 * time.Millisecond
	// firstJoinPauseAfter lets most followers join without a pause, and joinPauseInterval keeps one
	// that cannot join from slowing the partition much.
	firstJoinPauseAfter = 500 * time.Millisecond
	joinPauseInterval   = 5 * time.Second
	// maxJoinLag is how long ago a follower may have caught up. What the leader knows of that is up to
	// two round trips old, and a pause must cover one.
	maxJoinLag = 2 * MaxJoinPause
)

// joinPause is a follower's hold on the high watermark.
type joinPause struct {
	active bool
	offset int64
	// next is when a pause may begin. It is zero until the follower first needs one.
	next time.Time
}

// PauseForJoin takes the fetch offset of a live follower that was outside the ISR, after Acknowledged
// and Propose. If it reports true, the caller must call EndJoinPause after MaxJoinPause.
func (t *Tracker) PauseForJoin(broker int32, fetchOffset int64, now time.Time) (began bool) {
	f := t.follower(broker)
	switch {
	case f == nil:
	case t.InMaximalISR(broker):
		f.join = joinPause{}
	case f.join.active && f.end >= f.join.offset:
		t.EndJoinPause(broker)
	case f.join.active || f.end == unknown || f.end >= t.highWatermark:
	case fetchOffset < t.highWatermark && now.Sub(f.lastCaughtUp) > maxJoinLag:
	case f.join.next.IsZero():
		f.join.next = now.Add(firstJoinPauseAfter)
	case !now.Before(f.join.next):
		f.join = joinPause{active: true, offset: max(fetchOffset, t.highWatermark), next: now.Add(joinPauseInterval)}
		return true
	}
	return false
}

// EndJoinPause lets the high watermark go on without the follower. It is safe to repeat.
func (t *Tracker) EndJoinPause(broker int32) {
	if f := t.follower(broker); f != nil && f.join.active {
		f.join.active = false
		t.maybeAdvanceHighWatermark()
	}
}
