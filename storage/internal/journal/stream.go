package journal

import "sync/atomic"

// Log is what the journal needs of the log that owns a Stream.
type Log interface {
	// Flushed returns the log's flushed offset, which the journal raises.
	Flushed() *atomic.Int64
	// Checkpoint takes a checkpoint, which ends with a call of Stream.Checkpointed. It may take its time
	// until urgent returns true.
	Checkpoint(urgent func() bool) error
}

// Stream is one log's part of the journal. The log calls Append, AppendEpochs, Bypass, Mark and
// Truncated under its own lock, so that entries are in the order of its changes.
type Stream struct {
	journal *Journal
	log     Log
	// key is random. A log that is deleted and created again has another, so it can never be given
	// the entries of its predecessor.
	key uint64

	// The rest is guarded by journal.mu.

	// latest describes the log now.
	latest Mark
	// synced is the highest Mark.bypasses that a sync has covered. While it is below that of latest,
	// the log has changes that are neither on the disk nor in the journal.
	synced uint64
	// checkpointed is the last entry that the log no longer needs.
	checkpointed uint64
	// unsaved means that the log has a Created entry, and no checkpoint yet.
	unsaved bool
	// createdIn is the number of the group that has the Created entry, or 0 if this process has added none.
	createdIn uint64
	// epochs is nil unless the last entry is of the kind Epochs, and the log still needs it.
	epochs *epochsRun
	// group is the last group that has an entry of the stream, and its place in that group's progress.
	group struct {
		number uint64
		index  int
	}
	// pin is the last file that has an entry of the stream, and its place in that file's pins.
	pin struct {
		generation uint64
		index      int
	}
}

// Mark is a moment in the life of a Stream. A log takes one when it begins a sync or a checkpoint, and
// gives it back when that is durable.
type Mark struct {
	// Sequence is that of the stream's last entry.
	Sequence uint64
	bypasses uint64
	end      End
}

// Join returns a new stream for a log that ends at end. Nothing in it counts as flushed until a
// checkpoint that names the stream has been reported to Checkpointed.
func (j *Journal) Join(log Log, end End) *Stream {
	j.mu.Lock()
	defer j.mu.Unlock()
	return &Stream{journal: j, log: log, key: j.newKey(), latest: Mark{bypasses: 1, end: end}}
}

// Begin returns a new stream for an empty log whose files have not been synced. Its first entry is
// of the kind Created.
func (j *Journal) Begin(log Log, payload []byte) *Stream {
	j.mu.Lock()
	defer j.mu.Unlock()
	s := &Stream{journal: j, log: log, key: j.newKey(), unsaved: true}
	s.add(Entry{Kind: Created}, payload)
	s.createdIn = s.group.number
	return s
}

// CreationDurable is false until the entry that Begin has added is durable.
func (s *Stream) CreationDurable() bool {
	s.journal.mu.Lock()
	defer s.journal.mu.Unlock()
	return s.createdIn <= s.journal.queue.durable
}

// newKey adds the generation, so that a source of random numbers that repeats at each start gives no key twice.
func (j *Journal) newKey() uint64 { return j.options.Random() + j.ring.manifest.LastGeneration }

// JournalID and Key name the stream in the log's checkpoints.
func (s *Stream) JournalID() uint64 { return s.journal.id }

// Key is described at JournalID.
func (s *Stream) Key() uint64 { return s.key }

// Append records batches that the log has just written to its active segment, and that end at end.
// They bypass the journal if they are large, or if it is far behind.
func (s *Stream) Append(batches []byte, end End) {
	j := s.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	s.latest.end = end
	if len(batches) >= j.limits.BypassBytes || j.queue.isFull() {
		s.latest.bypasses++
		return
	}
	s.add(Entry{Kind: Batches, End: end, Flushed: s.complete()}, batches)
}

// AppendEpochs records the log's recent leader epochs. It reports false if they are too large for that.
func (s *Stream) AppendEpochs(payload []byte) bool {
	j := s.journal
	if len(payload) >= j.limits.BypassBytes {
		return false
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	s.addEpochs(payload)
	return true
}

// Bypass notes a change that only a sync or a checkpoint of the log makes durable. Later entries do not
// advance the flushed offset before that.
func (s *Stream) Bypass() {
	s.journal.mu.Lock()
	defer s.journal.mu.Unlock()
	s.latest.bypasses++
}

func (s *Stream) complete() bool { return s.synced == s.latest.bypasses }

// Mark returns the present moment, at which the log ends at end.
func (s *Stream) Mark(end End) Mark {
	s.journal.mu.Lock()
	defer s.journal.mu.Unlock()
	s.latest.end = end
	return s.latest
}

// Synced says that the log's files are durable as of the mark. The flushed offset follows once the
// journal has recorded that.
func (s *Stream) Synced(mark Mark) {
	s.journal.mu.Lock()
	defer s.journal.mu.Unlock()
	s.cover(mark, mark.end.Offset > s.log.Flushed().Load())
}

// Checkpointed says that the log has durably saved its state as of the mark, so that it no longer
// needs the entries up to there.
func (s *Stream) Checkpointed(mark Mark) {
	s.journal.mu.Lock()
	defer s.journal.mu.Unlock()
	s.checkpointed = max(s.checkpointed, mark.Sequence)
	if s.checkpointed >= s.latest.Sequence {
		s.epochs = nil
	}
	raise(s.log.Flushed(), mark.end.Offset)
	if s.unsaved {
		s.unsaved = false
		s.add(Entry{Kind: checkpointed}, nil)
	}
	s.cover(mark, false)
}

// cover accounts for a sync as of the mark. If nothing has bypassed the journal since, the entries
// that were added meanwhile complete the log up to its present end.
func (s *Stream) cover(mark Mark, record bool) {
	if s.synced >= mark.bypasses {
		return
	}
	s.synced = mark.bypasses
	end := mark.end
	if s.complete() {
		end = s.latest.end
	}
	if record || end != mark.end {
		s.add(Entry{Kind: Synced, End: end, Flushed: true}, nil)
	}
}

// NeedsSync reports whether the log must sync its own files to be durable.
func (s *Stream) NeedsSync() bool {
	s.journal.mu.Lock()
	defer s.journal.mu.Unlock()
	return !s.complete()
}

// NeedsCheckpoint reports whether the log still needs any of its entries.
func (s *Stream) NeedsCheckpoint() bool {
	s.journal.mu.Lock()
	defer s.journal.mu.Unlock()
	return s.checkpointed < s.latest.Sequence
}

// WhenDurable has done called once the entries added so far are durable, or cannot become so. It is
// called on the writer's goroutine, so it must not wait for I/O.
func (s *Stream) WhenDurable(done func(error)) {
	s.journal.whenDurable(&s.group.number, done)
}

// WhenDurable is Stream.WhenDurable for the entries of all streams.
func (j *Journal) WhenDurable(done func(error)) { j.whenDurable(&j.queue.last, done) }

// whenDurable reads the number of the group under mu.
func (j *Journal) whenDurable(group *uint64, done func(error)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		go done(errClosed)
		return
	}
	j.queue.notify(*group, done)
	j.startWriter()
}

// Truncated keeps the entries that are not durable yet from raising the flushed offset. The log goes
// on to take a checkpoint, after which recovery ignores them.
func (s *Stream) Truncated() {
	s.journal.mu.Lock()
	defer s.journal.mu.Unlock()
	s.journal.queue.cancelProgress(s)
}

// Release says that the log needs none of its entries any more, and adds no others.
func (s *Stream) Release() {
	s.journal.mu.Lock()
	defer s.journal.mu.Unlock()
	s.journal.queue.cancelProgress(s)
	s.checkpointed, s.epochs = ^uint64(0), nil
}

// Delete records that the log is gone or has left the journal, so that recovery neither creates it again
// nor looks for it. It follows Release.
func (s *Stream) Delete() {
	s.journal.mu.Lock()
	defer s.journal.mu.Unlock()
	s.add(Entry{Kind: deleted}, nil)
}

// add queues an entry. The caller holds journal.mu.
func (s *Stream) add(e Entry, payload []byte) {
	j := s.journal
	if e.key, e.Size = s.key, len(payload); e.Kind.isReplayed() {
		s.latest.Sequence++
		if e.Sequence = s.latest.Sequence; e.Kind != Epochs {
			s.epochs = nil
		}
	}
	g := j.queue.groupWithRoom(entryHeaderSize+len(payload), j.limits.GroupBytes)
	start := len(g.data)
	g.data = append(e.appendTo(g.data), payload...)
	g.checksum = addToChecksum(g.checksum, g.data[start:])
	g.weight += weightOf(e)
	if s.group.number != g.number {
		s.group.number, s.group.index = g.number, len(g.progress)
		g.progress = append(g.progress, progress{stream: s})
	}
	p := &g.progress[s.group.index]
	if p.sequence = s.latest.Sequence; e.Flushed {
		p.flushed = max(p.flushed, e.End.Offset)
	}
	// Batches come in bursts that end with a call of WhenDurable, and one sync should cover a whole burst.
	if e.Kind != Batches || len(g.data) >= j.limits.BypassBytes {
		j.startWriter()
	}
}

// raise is called under journal.mu, so it cannot overtake a cancellation. A log that is leaving the
// journal may be raising the offset too.
func raise(offset *atomic.Int64, to int64) {
	for from := offset.Load(); from < to && !offset.CompareAndSwap(from, to); {
		from = offset.Load()
	}
}
