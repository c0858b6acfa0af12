package simulation

import (
	"context"
	"errors"
	"fmt"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

// producer writes to one partition with acks=all, one batch at a time, and retries each until it is
// acknowledged. It picks any broker that believes itself to be the leader.
type producer struct {
	*partitionModel
	id       int64
	epoch    int16
	sequence int32
	// lastMarker is the time of its last marker, and open says that it has written since.
	lastMarker int64
	open       bool

	// leaderEpoch is the newest leader epoch that has acknowledged a write. Like a real client, the producer
	// never writes to an older one.
	leaderEpoch    int32
	unacknowledged batch.Batch
	attempt        *attempt
}

// attempt is a batch that a leader has appended and not yet acknowledged.
type attempt struct {
	process  *simProcess
	leader   *replication.Leader
	appended storage.AppendInfo
	at       time.Duration
}

// withoutWaiting is a cancelled context, which turns a blocking call into a poll.
var withoutWaiting = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

func (l *partitionModel) newProducer() *producer {
	l.producerIDs++
	p := &producer{partitionModel: l, id: l.producerIDs}
	l.producers = append(l.producers, p)
	return p
}

// record returns a tombstone, or a record with a value that no other has.
func (l *partitionModel) record(key string, tombstone bool) batch.Record {
	record := batch.Record{Timestamp: time.Now().UnixMilli(), Key: []byte(key)}
	if l.values++; !tombstone {
		record.Value = fmt.Append(nil, "v", l.values)
	}
	return record
}

func (l *partitionModel) randomRecords() []batch.Record {
	records := make([]batch.Record, 1+l.random.IntN(3))
	for i := range records {
		// Some keys are rare, so that a replica that misses their tombstone is not put right by the next value.
		records[i] = l.record(fmt.Sprint("k", l.random.IntN(oneOf(l.clock, 3, 25))), l.compacted && l.chance(0.3))
	}
	return records
}

func (p *producer) write(transactional bool, records ...batch.Record) {
	b := batch.Build(records)
	if b.SetProducer(p.id, p.epoch, p.sequence); transactional {
		b.SetTransaction(p.id, p.epoch, p.sequence)
	}
	p.sequence += int32(len(records))
	p.unacknowledged, p.open = b, transactional
	p.send()
}

func (p *producer) endTransaction(commit bool) {
	p.lastMarker = max(time.Now().UnixMilli(), p.lastMarker+1)
	p.unacknowledged = batch.Marker{ProducerID: p.id, ProducerEpoch: p.epoch, Commit: commit, Timestamp: p.lastMarker}.Batch()
	p.open = false
	p.send()
}

// keepWriting writes at an interval until the load is over, and leaves no transaction open.
func (p *producer) keepWriting(transactional bool, interval time.Duration) {
	p.every(interval, func() bool {
		switch {
		case p.deleted:
			return false
		case p.unacknowledged != nil:
		case p.open && (p.loadOver || p.chance(0.4)):
			p.endTransaction(p.chance(0.5))
		case p.loadOver:
			return false
		default:
			p.write(transactional, p.randomRecords()...)
		}
		return true
	})
}

// send sends the unacknowledged batch, and retries until it is acknowledged.
func (p *producer) send() {
	b := p.unacknowledged
	try := func() bool {
		if p.deleted || p.unacknowledged == nil || &b[0] != &p.unacknowledged[0] {
			return false
		}
		if p.attempt == nil || p.now()-p.attempt.at > time.Second {
			p.try()
		}
		return true
	}
	try()
	p.every(200*time.Millisecond, try)
}

func (p *producer) try() {
	var err error
	p.attempt, err = p.append(p.unacknowledged, p.leaderEpoch, p.lastMarker, replication.AckAll)
	if errors.Is(err, kerr.OutOfOrderSequenceNumber) {
		p.require(p.lossy, "%s refuses sequence %d of producer %d: %v", p.partitionModel, p.unacknowledged.BaseSequence(), p.id, err)
		p.epoch, p.sequence = p.epoch+1, 0
		p.endTransaction(false)
	}
}

// append returns nil if no broker has taken the batch.
func (l *partitionModel) append(original batch.Batch, leaderEpoch int32, verifiedAt int64, acks replication.Acks) (*attempt, error) {
	believers := filter(l.processes(), func(p *simProcess) bool {
		leader := p.leaderOf(l)
		return leader != nil && leader.Epoch() >= leaderEpoch && !l.paused[p.id]
	})
	if len(believers) == 0 {
		return nil, nil
	}
	a := &attempt{process: oneOf(l.clock, believers...), at: l.now()}
	var err error
	if a.leader, err = a.process.manager.Leader(withoutWaiting, l.key, -1); err != nil {
		return nil, err
	}
	var burst replication.AppendBurst
	if b := append(batch.Batch(nil), original...); b.Transactional() && !b.Control() {
		a.appended, err = burst.AppendTransactional(a.leader, b, verifiedAt, acks)
	} else {
		a.appended, err = burst.Append(a.leader, b, acks)
	}
	burst.Flush()
	synctest.Wait()
	if err != nil {
		return nil, err
	}
	return a, nil
}

// writeUnacknowledged writes with acks=1. Such writes leave a deposed leader with a tail to truncate.
func (l *partitionModel) writeUnacknowledged(records ...batch.Record) {
	_, _ = l.append(batch.Build(records), 0, 0, replication.AckLeader) // Nothing is guaranteed for it.
}

// collectReply checks, after every step, whether the producer's attempt has succeeded or failed.
func (p *producer) collectReply() {
	a := p.attempt
	if a == nil || a.process.paused[a.process.id] {
		return
	}
	err := a.leader.Await(withoutWaiting, a.appended.EndOffset, replication.AckAll)
	switch {
	case a.process.doomed.Load() || err != nil && !errors.Is(err, context.Canceled):
		p.attempt = nil
	case err == nil:
		p.checkAcknowledged(a, p.unacknowledged)
		if p.attempt, p.leaderEpoch = nil, a.leader.Epoch(); !p.chance(p.losses) {
			p.unacknowledged = nil
		}
	}
}
