package storage

import (
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage/internal/diskguard"
)

// This file tells the disk guard what a log needs, as upper bounds. An append asks for all that it may
// write, and can be refused. A checkpoint, a change of leader, a truncation and retention cannot, so the
// log holds a claim on what they may write.

const (
	block = diskguard.BlockBytes
	// producerBytes and segmentEntryBytes are the most that one producer and one segment take in a checkpoint.
	producerBytes, segmentEntryBytes = 256, 256
	// indexEntryBytes is one entry of the offset index and one of the time index.
	indexEntryBytes = 20
)

var (
	// newLogRoom is a log's directory with its entry in the log directory, and its first three files.
	newLogRoom = diskguard.Room{Bytes: 3 * block, Inodes: 4}
	// baseClaim is the epoch note, the checkpoint, the active segment's indexes with the entries that are
	// still in memory, and one more empty segment.
	baseClaim = diskguard.Room{Bytes: 6 * block, Inodes: 4}
	// rollRoom is a segment with its two indexes, each of which may end in a partial block.
	rollRoom = diskguard.Room{Bytes: 3 * block, Inodes: 3}
	// indexFiles is what a checkpoint may add to a rolled segment: two empty indexes, and one of transactions.
	indexFiles = diskguard.Room{Bytes: block, Inodes: 3}
)

// producerRoom is what producers add to a segment: their snapshot and the transaction index.
func producerRoom(producers int) diskguard.Room {
	if producers == 0 {
		return diskguard.Room{}
	}
	return diskguard.Room{Bytes: 2*block + int64(producers)*producerBytes, Inodes: 2}
}

// claim is the room that the guard keeps free for one log. Log.mu guards it.
type claim struct {
	room diskguard.Room
	// The room was worked out for these values.
	segments, producers int
	markerEnd           int64
	// rollsLimited means that limitRolls has logged its warning.
	rollsLimited bool
}

// updateClaim brings the log's claim in line with its state. The caller holds mu.
func (l *Log) updateClaim() {
	local := &l.local
	next := claim{segments: len(local.segments.list), producers: local.producers.Count(), markerEnd: local.flushes.markerEnd.Load()}
	next.room = baseClaim.Plus(producerRoom(next.producers))
	// A new checkpoint is written beside the old one.
	next.room.Bytes += int64(next.producers)*producerBytes + int64(next.segments)*segmentEntryBytes
	if next.markerEnd > 0 && next.segments > 0 {
		next.room.Bytes += local.segments.active().TxnIndex().PendingBytes()
	}
	if local.dirty.replayBytes.Load() > 0 {
		// The segments that have been rolled since the last checkpoint may still lack their indexes.
		rolled := next.segments - 1 - local.segments.list.IndexFor(local.flushes.recoveryPoint.Load()-1)
		next.room = next.room.Plus(indexFiles.Times(int64(rolled)))
	}
	l.setClaim(next)
}

// lockAndUpdateClaim is updateClaim for a caller that does not hold mu, after the log has been loaded or replaced.
func (l *Log) lockAndUpdateClaim() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed.Load() {
		l.updateClaim()
	}
}

// dropClaim gives up the claim of a log that is out of use.
func (l *Log) dropClaim() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.setClaim(claim{})
}

func (l *Log) setClaim(next claim) {
	l.LogDir().guard.Claim(next.room.Minus(l.claim.room))
	l.LogDir().rolledSegments.Add(int64(max(0, next.segments-1) - max(0, l.claim.segments-1)))
	l.LogDir().producers.Add(int64(next.producers - l.claim.producers))
	next.rollsLimited = l.claim.rollsLimited
	l.claim = next
}

// acquireForAppend asks the guard for all that appending data may take. Unless it refuses,
// releaseAfterAppend must follow. The caller holds mu.
func (l *Log) acquireForAppend(data []byte, config *Config, now int64) (diskguard.Room, error) {
	size, active := int64(len(data)), l.local.segments.active().Info()
	need := diskguard.Room{Bytes: size + indexEntryBytes*size/max(config.IndexIntervalBytes, batch.HeaderSize)}
	if active.Size+size > config.segmentBytes() || l.local.rollDueByAge(active, config, now) {
		// Any two segments in a row hold more than fits into one, and each has at least one batch.
		batches := countBatches(data)
		rolls := min(batches, 1+2*size/config.segmentBytes())
		producers := l.local.producers.Count()
		if rolls > 1 { // Each of a follower's batches may come from a new producer.
			producers += int(batches)
		}
		need = need.Plus(rollRoom.Plus(producerRoom(producers)).Times(rolls))
	}
	priority := diskguard.Ordinary
	// An open transaction holds back retention, so its marker must get through for space to be freed.
	if config.UsesReserve || onlyMarkers(data) {
		priority = diskguard.Internal
	}
	return need, l.LogDir().guard.AcquireRoom(need, priority)
}

// releaseAfterAppend ends what acquireForAppend began. The caller holds mu.
func (l *Log) releaseAfterAppend(need diskguard.Room) {
	if c, local := &l.claim, &l.local; c.segments != len(local.segments.list) || c.producers != local.producers.Count() || c.markerEnd != local.flushes.markerEnd.Load() {
		l.updateClaim()
	}
	l.LogDir().guard.ReleaseRoom(need)
}

func countBatches(data []byte) (count int64) {
	for ; len(data) > 0; count++ {
		data = data[batch.Batch(data).Size():]
	}
	return count
}
