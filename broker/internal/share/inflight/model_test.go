package inflight

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// modelRecord is what the model knows about one offset. It is kept for every offset of the log.
type modelRecord struct {
	// deliverable is false for a marker, an aborted record, or one that compaction or retention has removed.
	deliverable bool
	state       State
	deliveries  int16
	lock        lock
}

// model runs a Partition beside a plain array of offsets, which follows the rules of KIP-932 one record at a
// time. It also plays the log, and the coordinator that keeps what was last stored.
type model struct {
	p     *Partition
	rules Rules
	now   time.Time

	records  []modelRecord
	batches  []Span
	logStart int64

	stored        Progress
	storedRecords []modelRecord
}

var members = []string{"a", "b", "c"}

func (m *model) end() int64 { return int64(len(m.records)) }

func (m *model) produce(t *rapid.T) {
	size, deliverable := rapid.Int64Range(1, 12).Draw(t, "size"), rapid.IntRange(0, 4).Draw(t, "kind") > 0
	m.batches = append(m.batches, Span{m.end(), m.end() + size - 1})
	m.records = append(m.records, slices.Repeat([]modelRecord{{deliverable: deliverable}}, int(size))...)
}

func (m *model) remove(s Span) {
	for offset := s.First; offset <= s.Last; offset++ {
		m.records[offset].deliverable = false
	}
}

func (m *model) compact(t *rapid.T) {
	if len(m.batches) > 0 {
		m.remove(rapid.SampledFrom(m.batches).Draw(t, "batch"))
	}
}

func (m *model) retain(t *rapid.T) {
	m.logStart = min(m.end(), m.logStart+rapid.Int64Range(0, 6).Draw(t, "deleted"))
	m.remove(Span{0, m.logStart - 1})
}

// read returns the batches that hold the wanted offsets, but at most maxBatches.
func (m *model) read(wanted Span, maxBatches int) Contents {
	contents := Contents{Span: wanted}
	for _, b := range m.batches {
		if b.Last >= wanted.First && b.First <= wanted.Last && maxBatches > 0 {
			maxBatches, contents.Last = maxBatches-1, b.Last
			if m.records[b.Last].deliverable {
				contents.Deliverable = append(contents.Deliverable, Span{max(b.First, wanted.First), b.Last})
			}
		}
	}
	return contents
}

// acquire runs one fetch, and checks that it takes only records that may be delivered.
func (m *model) acquire(t *rapid.T, demand Demand, maxBatches int) (taken []Range, planned bool) {
	m.p.AdvanceLogStart(m.logStart)
	wanted, planned := m.p.Plan(demand.MaxRecords, m.end(), m.rules)
	if !planned {
		return nil, false
	}
	inFlight := m.p.count
	taken, skipped := m.p.Acquire(demand, m.read(wanted, maxBatches), m.now, m.rules)
	require.True(t, skipped || len(taken) > 0, "a planned fetch makes progress")
	var count int64
	var lastDelivery bool
	for _, r := range taken {
		for offset := r.First; offset <= r.Last; offset++ {
			record := &m.records[offset]
			require.True(t, record.deliverable && record.state == Available, "offset %d is %+v", offset, record)
			record.state, record.lock = acquired, lock{demand.Member, m.now.Add(m.rules.LockDuration)}
			record.deliveries++
			require.Equal(t, record.deliveries, r.Deliveries, "offset %d", offset)
			count, lastDelivery = count+1, lastDelivery || r.Deliveries == m.rules.DeliveryLimit
		}
	}
	if lastDelivery && m.rules.DeliveryLimit > 2 {
		require.EqualValues(t, 1, count, "a record goes out alone for its last delivery")
	}
	if demand.Strict {
		require.LessOrEqual(t, count, demand.MaxRecords)
		require.LessOrEqual(t, m.p.count, max(inFlight, m.rules.MaxInFlight))
	}
	return taken, true
}

func (m *model) fetch(t *rapid.T) {
	demand := Demand{rapid.SampledFrom(members).Draw(t, "member"), rapid.Int64Range(1, 30).Draw(t, "records"), rapid.Bool().Draw(t, "strict")}
	m.acquire(t, demand, rapid.IntRange(1, 5).Draw(t, "batches"))
}

func (m *model) apply(record *modelRecord, kind AckType) {
	cause := Rejected
	if kind == Release && record.deliveries >= m.rules.DeliveryLimit {
		kind, cause = Reject, Exhausted
	}
	switch {
	case kind == Renew:
		record.lock.deadline = m.now.Add(m.rules.LockDuration)
	case kind == Release:
		record.state, record.lock = Available, lock{}
	case kind == Reject && m.rules.DeadLetters:
		record.state, record.lock = cause, lock{}
	default:
		record.state, record.lock = finished, lock{}
	}
}

// acknowledge acknowledges some of a member's records, and now and then one that it does not hold.
func (m *model) acknowledge(t *rapid.T) {
	member, start := rapid.SampledFrom(members).Draw(t, "member"), m.p.startOffset()
	wrong := rapid.Int64Range(0, 5*m.end()).Draw(t, "offset that may not be held")
	var acks []Ack
	valid := true
	for offset, record := range m.records {
		held := record.state == acquired && record.lock.member == member
		if int64(offset) != wrong && (!held || rapid.IntRange(0, 5).Draw(t, "left out") == 0) {
			continue
		}
		valid = valid && (held || int64(offset) < start)
		kind := rapid.SampledFrom([]AckType{Gap, Accept, Accept, Release, Release, Release, Reject, Renew}).Draw(t, "type")
		if n := len(acks); n > 0 && acks[n-1].Type == kind && acks[n-1].Last+1 == int64(offset) {
			acks[n-1].Last++
		} else {
			acks = append(acks, Ack{Span{int64(offset), int64(offset)}, kind})
		}
	}
	err := m.p.Acknowledge(member, acks, m.now, m.rules)
	if require.Equal(t, valid, err == nil, "%v: %v", acks, err); !valid {
		return
	}
	for _, ack := range acks {
		for offset := max(ack.First, start); offset <= ack.Last; offset++ {
			m.apply(&m.records[offset], ack.Type)
		}
	}
}

func (m *model) releaseIf(matches func(lock) bool) (released bool) {
	for i, record := range m.records {
		if record.state == acquired && matches(record.lock) {
			m.apply(&m.records[i], Release)
			released = true
		}
	}
	return released
}

func (m *model) passTime(t *rapid.T) {
	m.now = m.now.Add(time.Duration(rapid.IntRange(1, 20).Draw(t, "seconds")) * time.Second)
	expiry, found := m.p.NextExpiry()
	expired := m.releaseIf(func(l lock) bool { return !l.deadline.After(m.now) })
	require.Equal(t, expired, found && !expiry.After(m.now))
	require.Equal(t, expired, m.p.Expire(m.now, m.rules))
}

func (m *model) closeSession(t *rapid.T) {
	member := rapid.SampledFrom(members).Draw(t, "member")
	require.Equal(t, m.releaseIf(func(l lock) bool { return l.member == member }), m.p.ReleaseMember(member, m.rules))
}

func (m *model) writeDeadLetters(t *rapid.T) {
	for _, r := range m.p.Archiving() {
		for offset := r.First; offset <= r.Last; offset++ {
			require.Equal(t, r.State, m.records[offset].state)
			m.records[offset].state = finished
		}
		m.p.Archived([]Span{{r.First, r.Last}})
	}
}

func (m *model) store(*rapid.T) { m.stored, m.storedRecords = m.p.Progress(), slices.Clone(m.records) }

// changeLeader continues from what was last stored. Everything since then, and every lock, is lost.
func (m *model) changeLeader(*rapid.T) {
	m.p = Restore(m.stored)
	for i := range m.records {
		var record modelRecord
		if i < len(m.storedRecords) {
			record = m.storedRecords[i]
		}
		if record.state == acquired {
			record.state, record.deliveries, record.lock = Available, record.deliveries-1, lock{}
		}
		record.deliverable = m.records[i].deliverable
		m.records[i] = record
	}
}

// check compares every offset.
func (m *model) check(t *rapid.T) {
	ours := make([]modelRecord, len(m.records))
	for offset := range m.p.next {
		ours[offset].state = finished
	}
	var count int64
	for _, r := range m.p.runs {
		for offset := r.First; offset <= r.Last; offset++ {
			ours[offset], count = modelRecord{state: r.State, deliveries: r.Deliveries, lock: r.lock}, count+1
		}
	}
	require.Equal(t, count, m.p.count)
	require.Equal(t, count+m.end()-m.p.next, m.p.Progress().Lag(m.end()))
	for offset, want := range m.records {
		got := ours[offset]
		// A record that is gone is finished whenever the partition notices.
		if got.state == finished && (want.state == finished || want.state == Available && !want.deliverable) {
			continue
		}
		if got.deliverable = want.deliverable; got != want {
			t.Fatalf("offset %d is %+v, and should be %+v", offset, got, want)
		}
	}
}

// drain lets one member accept all that is left. No record may have been skipped.
func (m *model) drain(t *rapid.T) {
	m.now = m.now.Add(m.rules.LockDuration)
	m.passTime(t)
	m.writeDeadLetters(t)
	for {
		taken, planned := m.acquire(t, Demand{Member: "last", MaxRecords: 7}, 3)
		if !planned {
			break
		}
		for _, r := range taken {
			require.NoError(t, m.p.Acknowledge("last", []Ack{{Span{r.First, r.Last}, Accept}}, m.now, m.rules))
			for offset := r.First; offset <= r.Last; offset++ {
				m.apply(&m.records[offset], Accept)
			}
		}
	}
	for offset, record := range m.records {
		require.True(t, record.state == finished || !record.deliverable, "offset %d was skipped", offset)
	}
	require.Equal(t, Progress{Next: m.end()}, m.p.Progress())
}

func TestAPartitionAgreesWithAModelOfEachOffset(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{p: Restore(Progress{}), now: time.Unix(1_000_000, 0), rules: Rules{
			LockDuration: 30 * time.Second, DeliveryLimit: rapid.Int16Range(2, 6).Draw(t, "delivery limit"),
			MaxInFlight: rapid.Int64Range(3, 40).Draw(t, "in flight"), DeadLetters: rapid.Bool().Draw(t, "dead letters"),
		}}
		for range 8 {
			m.produce(t)
		}
		busily := func(t *rapid.T) {
			for range 4 {
				m.fetch(t)
				m.acknowledge(t)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"produce": m.produce, "compact": m.compact, "retain": m.retain, "fetch": m.fetch, "acknowledge": m.acknowledge,
			"consume busily": busily, "pass time": m.passTime, "close session": m.closeSession, "write dead letters": m.writeDeadLetters,
			"store": m.store, "change leader": m.changeLeader, "": m.check,
		})
		m.drain(t)
	})
}
