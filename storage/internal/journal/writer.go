package journal

import "runtime"

// A sync costs the processor about the same whatever it covers, so the writer lets a group below
// smallGroupBytes grow for up to maxYields turns.
const (
	smallGroupBytes = 64 << 10
	maxYields       = 4
)

// startWriter starts the writer if it has work and is not running. The caller holds mu.
func (j *Journal) startWriter() {
	if q := &j.queue; j.usable && !q.writing && len(q.groups)+len(q.due) > 0 {
		q.writing = true
		j.start(j.runWriter)
	}
}

// runWriter writes and syncs the queued groups, and calls back, until nothing is left or the ring has no
// file to write to. Maintenance starts it again once there is one.
func (j *Journal) runWriter() {
	var (
		q      = &j.queue
		groups []*group
		due    []func(error)
	)
	for {
		failure := j.options.Failure()
		if failure != nil {
			q.due = q.takeAll()
		}
		if len(q.due) > 0 {
			due, q.due = q.due, due[:0]
			j.mu.Unlock()
			call(due, failure)
			clear(due)
			j.mu.Lock()
		}
		j.letGroupGrow()
		if groups = j.takeGroups(groups[:0]); len(groups) > 0 {
			f, synced := j.ring.current, q.durable
			j.mu.Unlock()
			err := j.options.Fail(j.write(f, groups, synced))
			j.mu.Lock()
			if err == nil {
				j.onDurable(f, groups)
			}
		} else if len(q.due) == 0 {
			q.writing = false
			return
		}
	}
}

// letGroupGrow yields the processor for as long as that adds entries to a small group. It waits only for
// work that is ready to run, so it costs an idle machine nothing, and on a busy one it saves syncs. It does
// not yield after a group of one log, which may be all that a lone producer has. The caller holds mu.
func (j *Journal) letGroupGrow() {
	q := &j.queue
	for turn, size := 0, 0; turn < maxYields && q.shared && len(q.groups) == 1; turn++ {
		before := size
		if size = len(q.groups[0].data); size == before || size >= smallGroupBytes {
			return
		}
		j.mu.Unlock()
		runtime.Gosched()
		yieldThread()
		j.mu.Lock()
	}
}

// takeGroups returns the groups for the next sync, which all fit in the current file. It moves on to
// the next file if the first does not. The caller holds mu.
func (j *Journal) takeGroups(groups []*group) []*group {
	q, r := &j.queue, &j.ring
	if len(q.groups) == 0 || j.options.Failure() != nil {
		return groups
	}
	if r.room() < int64(padded(len(q.groups[0].data))) {
		r.advance(j.options.Now())
		j.startMaintenance()
	}
	room := r.room()
	for _, g := range q.groups {
		if room -= int64(padded(len(g.data))); room < 0 {
			break
		}
		groups = append(groups, g)
	}
	q.taken = len(groups)
	return groups
}

// write makes groups durable at the end of what the file holds. synced is the last group before them.
func (j *Journal) write(f *file, groups []*group, synced uint64) error {
	if err := j.options.Failure(); err != nil {
		return err
	}
	position := f.used
	for _, g := range groups {
		size := len(g.data)
		groupHeader{size, j.id, f.Generation, g.number, synced}.seal(g.data, g.checksum)
		blocks := g.data[:padded(size)]
		clear(blocks[size:])
		if _, err := f.open.WriteAt(blocks, position); err != nil {
			return err
		}
		position += int64(len(blocks))
	}
	return f.open.Sync()
}

// onDurable advances the flushed offsets of the groups' logs. The caller holds mu.
func (j *Journal) onDurable(f *file, groups []*group) {
	q := &j.queue
	for _, g := range groups {
		for _, p := range g.progress {
			raise(p.stream.log.Flushed(), p.flushed)
			p.stream.checkpointed = max(p.stream.checkpointed, p.replaced)
			f.addPin(p.stream, p.sequence)
		}
		if g.renews {
			defer j.startMaintenance() // By then the group has left the queue.
		}
		size := int64(padded(len(g.data)))
		f.used, f.weight, f.lastGroup = f.used+size, f.weight+max(size, g.weight), g.number
		q.durable, q.confirmed, q.shared = g.number, len(g.progress) == 0, len(g.progress) > 1
	}
	q.finishTaken()
}

// confirmOrRelease acts if nothing has been written since the last Tick. It first adds an empty group,
// which records that the one before was synced: corruption of that one would otherwise pass for a torn
// write. The next time, it gives up the groups' memory. The caller holds mu.
func (j *Journal) confirmOrRelease() {
	q := &j.queue
	switch idle := q.tickedAt == q.durable && len(q.groups) == 0; {
	case !idle:
		q.tickedAt = q.durable
	case !q.confirmed && j.ring.current != nil:
		q.groupWithRoom(0, j.limits.GroupBytes)
	default:
		q.spare = nil
	}
}
