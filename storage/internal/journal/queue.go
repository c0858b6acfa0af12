package journal

import (
	"slices"

	"github.com/ikada-io/ikada/internal/vfs"
)

const (
	// maxQueuedGroups limits the journal's memory. Beyond it, batches bypass the journal.
	maxQueuedGroups = 16
	// maxSpareGroups is how many groups' memory is kept for reuse while the journal is busy.
	maxSpareGroups = 4
)

// group is the entries that are written together.
type group struct {
	number uint64
	// data starts with room for the header. Its memory suits direct I/O.
	data     []byte
	checksum uint32
	// renews means that the group has an entry that was written again to free a file.
	renews bool
	// weight is the sum of weightOf over the entries.
	weight    int64
	progress  []progress
	callbacks []func(error)
}

// progress is what a group does for one stream.
type progress struct {
	stream   *Stream
	sequence uint64 // of the stream's last entry in the group
	flushed  int64  // the log's flushed offset once the group is durable, or 0
	replaced uint64 // the last entry that the log does not need once the group is durable, or 0
}

// queue holds the groups that are not durable yet, oldest first. Journal.mu guards it.
type queue struct {
	groups []*group
	// taken is how many of the groups the writer is writing. They take no more entries.
	taken int
	// last is the number of the newest group, and durable that of the newest one that has been synced.
	last, durable uint64
	// due lists the callbacks that wait for nothing more.
	due   []func(error)
	spare []*group

	// writing means that the writer is running.
	writing bool
	// shared means that the last durable group had entries of several logs.
	shared bool
	// confirmed is false while the last durable group has entries. tickedAt is durable as of the last Tick.
	confirmed bool
	tickedAt  uint64
}

func (q *queue) isFull() bool { return len(q.groups) >= maxQueuedGroups }

// groupWithRoom returns the group that takes the next size bytes.
func (q *queue) groupWithRoom(size, groupBytes int) *group {
	if n := len(q.groups); n > q.taken && len(q.groups[n-1].data)+size <= groupBytes {
		return q.groups[n-1]
	}
	var g *group
	if n := len(q.spare); n > 0 {
		g, q.spare = q.spare[n-1], q.spare[:n-1]
	} else {
		g = &group{data: vfs.AlignedBuffer(groupBytes)}
	}
	q.last++
	g.number, g.data = q.last, g.data[:groupHeaderSize]
	q.groups = append(q.groups, g)
	return g
}

// notify has done called once the group with that number is durable.
func (q *queue) notify(number uint64, done func(error)) {
	if len(q.groups) == 0 || number < q.groups[0].number {
		q.due = append(q.due, done)
		return
	}
	g := q.groups[number-q.groups[0].number]
	g.callbacks = append(g.callbacks, done)
}

func (q *queue) cancelProgress(s *Stream) {
	if s.group.number <= q.durable {
		return
	}
	for _, g := range q.groups {
		for i := range g.progress {
			if g.progress[i].stream == s {
				g.progress[i].flushed = 0
			}
		}
	}
}

// finishTaken removes the groups that the writer has written, and makes their callbacks due.
func (q *queue) finishTaken() {
	for _, g := range q.groups[:q.taken] {
		q.due = append(q.due, g.callbacks...)
		if len(q.spare) < maxSpareGroups {
			clear(g.progress)
			clear(g.callbacks)
			*g = group{data: g.data, progress: g.progress[:0], callbacks: g.callbacks[:0]}
			q.spare = append(q.spare, g)
		}
	}
	q.groups, q.taken = slices.Delete(q.groups, 0, q.taken), 0
}

// takeAll drops every group, and returns all callbacks.
func (q *queue) takeAll() (callbacks []func(error)) {
	q.taken = len(q.groups)
	q.finishTaken()
	callbacks, q.due = q.due, nil
	return callbacks
}
