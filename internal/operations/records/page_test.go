package records

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/batch"
)

func recordAt(millis int64, value string) *kgo.Record {
	return &kgo.Record{Timestamp: time.UnixMilli(millis), Value: []byte(value)}
}

// position names a record in the tests' comparisons.
type position struct {
	partition int32
	offset    int64
}

func positionsOf(page Page) (positions []position) {
	for _, record := range page.Records {
		positions = append(positions, position{record.Partition, record.Offset})
	}
	return positions
}

// randomTopic has transactions, gaps, segments, deleted records, and batches of very different sizes.
func randomTopic(random *rand.Rand, disorder int64) *fakeTopic {
	f := newFakeTopic(1 + random.IntN(7))
	for _, log := range f.logs {
		now := 1000 + random.Int64N(100)
		some := func() (records []*kgo.Record) {
			for range 1 + random.IntN(1<<random.IntN(5)) {
				now += random.Int64N(4)
				value := []string{"hay", "hay", "a Needle"}[random.IntN(3)]
				if random.IntN(150) == 0 {
					value += strings.Repeat(".", 70_000)
				}
				records = append(records, recordAt(now-random.Int64N(disorder+1), value))
			}
			return records
		}
		for range random.IntN(14) {
			switch random.IntN(7) {
			case 0:
				log.end += 1 << random.IntN(30)
				continue
			case 1, 2:
				log.transact(random.IntN(3) == 0, some()...)
			default:
				log.write(some()...)
			}
			log.batches[len(log.batches)-1].endsSegment = random.IntN(4) == 0
		}
		if len(log.committed) > 0 && random.IntN(3) == 0 {
			log.start = log.committed[random.IntN(len(log.committed))].Offset
		}
	}
	return f
}

// sorted is what reading from the given offsets must give. It sorts every record by the furthest timestamp that its
// partition has reached, which is the record's own if the timestamps are in order.
func (f *fakeTopic) sorted(from []int64, backward bool, q Query) (want []position) {
	type entry struct {
		position
		reached int64
	}
	sign := map[bool]int64{false: 1, true: -1}[backward]
	var entries []entry
	for partition, log := range f.logs {
		records, reached := slices.Clone(log.committed), int64(math.MinInt64)
		if backward {
			slices.Reverse(records)
		}
		for _, record := range records {
			if record.Offset < log.start || record.Offset < from[partition] != backward || q.Partitions != nil && !slices.Contains(q.Partitions, int32(partition)) {
				continue
			}
			if reached = max(reached, sign*record.Timestamp.UnixMilli()); q.Search == "" || bytes.Contains(record.Value, []byte("Needle")) {
				entries = append(entries, entry{position{int32(partition), record.Offset}, reached})
			}
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.reached, b.reached), int(sign)*cmp.Compare(a.partition, b.partition))
	})
	for _, e := range entries {
		want = append(want, e.position)
	}
	return want
}

// follow reads to the end in one direction. before runs before each page, and returns its time.
func (f *fakeTopic) follow(t *testing.T, q Query, backward bool, before func(*Query) time.Duration) (got []position, first Page) {
	for pages := 0; ; pages++ {
		require.Less(t, pages, 5000)
		budget := before(&q)
		page, err := f.read(q, budget)
		require.NoError(t, err)
		if got = append(got, positionsOf(page)...); pages == 0 {
			first = page
		}
		more := page.HasNewer
		if q.Cursor, q.Order = page.Newer, ""; backward {
			q.Cursor, more = page.Older, page.HasOlder
		}
		require.Equal(t, more, page.Scanned < page.Total)
		if !more && len(page.Unread) == 0 {
			return got, first
		}
	}
}

func TestPagesGiveWhatSortingEveryRecordWould(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		f, backward := randomTopic(random, []int64{0, 40}[seed%2]), random.IntN(2) == 0
		q := Query{Order: map[bool]string{false: "oldest", true: "newest"}[backward], Search: []string{"", "nEEDLE"}[random.IntN(2)], RecordBytes: 256}
		if random.IntN(4) == 0 {
			q.Partitions = []int32{int32(random.IntN(len(f.logs))), 0}
		}
		kind, offset, millis, inclusive := random.IntN(4), random.Int64N(30), 1000+random.Int64N(150), map[bool]int64{true: 1}[backward]
		q.From = []string{"start", "end", fmt.Sprint(offset), time.UnixMilli(millis).UTC().Format(time.RFC3339Nano)}[kind]
		var from []int64
		for _, log := range f.logs {
			atTime := log.offsetFor(millis+inclusive, readCommitted)
			if atTime < 0 {
				atTime = log.end
			}
			from = append(from, []int64{0, log.end, offset + inclusive, atTime}[kind])
		}
		vary := func(q *Query) time.Duration {
			q.Limit = 1 + random.IntN(20)
			return []time.Duration{0, time.Hour}[random.IntN(2)]
		}
		got, first := f.follow(t, q, backward, vary)
		require.Equal(t, f.sorted(from, backward, q), got, "seed %d", seed)

		back := q
		if back.Cursor, back.Order = first.Older, ""; backward {
			back.Cursor = first.Newer
		}
		got, _ = f.follow(t, back, !backward, vary)
		require.Equal(t, f.sorted(from, !backward, q), got, "seed %d, the other way", seed)

		// Leaders that come and go change the order among partitions, and nothing else.
		got, _ = f.follow(t, q, backward, func(q *Query) time.Duration {
			f.dead = []int32{random.Int32N(6)}
			return vary(q)
		})
		want := f.sorted(from, backward, q)
		for _, positions := range [][]position{got, want} {
			slices.SortStableFunc(positions, func(a, b position) int { return cmp.Compare(a.partition, b.partition) })
		}
		require.Equal(t, want, got, "seed %d, with dead leaders", seed)
	}
}

func TestTurningBackGivesThePageBefore(t *testing.T) {
	f := newFakeTopic(5)
	for i := range int64(100) {
		f.logs[i*i%5].write(recordAt(i/3, "v"))
	}
	first, err := f.read(Query{Limit: 30}, time.Hour)
	require.NoError(t, err)
	second, err := f.read(Query{Limit: 30, Cursor: first.Older}, time.Hour)
	require.NoError(t, err)
	again, err := f.read(Query{Limit: 30, Cursor: second.Newer, Order: "newest"}, time.Hour)
	require.NoError(t, err)
	assert.Equal(t, first.Records, again.Records)
	assert.Equal(t, []bool{false, true, false}, []bool{first.HasNewer, second.HasNewer, again.HasNewer})
}

func TestATailGetsNewRecordsAndPartitionsAndSaysWhatItMissed(t *testing.T) {
	f := newFakeTopic(2)
	f.logs[0].write(recordAt(1, "old"))
	page, err := f.read(Query{}, time.Hour)
	require.NoError(t, err)
	f.logs = append(f.logs, new(fakeLog))
	f.logs[2].write(recordAt(2, "added"))
	f.logs[0].write(recordAt(3, "deleted"), recordAt(4, "kept"))
	f.logs[0].start, f.logs[1].open = 2, 5
	page, err = f.read(Query{Cursor: page.Newer}, time.Hour)
	require.NoError(t, err)
	assert.Equal(t, []position{{2, 0}, {0, 2}}, positionsOf(page))
	assert.EqualError(t, errors.Join(page.Warnings...), "offsets 1 to 1 of partition 0 were deleted before they were read\n"+
		"partition 1 has an open transaction at offset 0, which hides the 5 offset(s) from there on until it ends")
}

func TestACorruptBatchEndsOnlyItsPartitionInBothDirections(t *testing.T) {
	f := newFakeTopic(2)
	for i := range int64(60) {
		f.logs[i%2].write(recordAt(i, "a"), recordAt(i, "b"))
	}
	f.logs[0].batches[10].corrupt = true
	for order, want := range map[string]int{"oldest": 60 + 20, "newest": 60 + 38} {
		page, err := f.read(Query{Order: order, Limit: 200}, time.Hour)
		require.NoError(t, err)
		assert.Len(t, page.Records, want, order)
		assert.Equal(t, []int32{0}, page.Unread)
		assert.Regexp(t, "partition 0 .* is corrupt at offset 2[01],", errors.Join(page.Warnings...).Error())
	}
}

func TestTenThousandPartitionsTakeFewRequestsAndLaterPagesFetchLittle(t *testing.T) {
	f := newFakeTopic(10_000)
	for i, log := range f.logs {
		log.end = int64(i * 7919 % 10_000 * 100_000)
		log.start = log.end
		log.write(recordAt(1_800_000_000_000+int64(i*7919%10_000), "v"))
	}
	page, err := f.read(Query{}, time.Hour)
	require.NoError(t, err)
	assert.EqualValues(t, 1_800_000_009_999, page.Records[0].TimestampMs)
	assert.EqualValues(t, 3*4, f.requests.Load())
	assert.Less(t, len(page.Older), 150_000)

	first := f.received.Swap(0)
	page, err = f.read(Query{Cursor: page.Older}, time.Hour)
	require.NoError(t, err)
	assert.EqualValues(t, 1_800_000_009_949, page.Records[0].TimestampMs)
	assert.Less(t, f.received.Load(), first/100)

	f.dead = []int32{1}
	page, err = f.read(Query{}, time.Hour)
	require.NoError(t, err)
	assert.Len(t, page.Unread, 3333)
	assert.Regexp(t, `^partitions 1, 4, .*, 58 and 3313 more cannot be read: the leader, broker 1, does not answer$`, errors.Join(page.Warnings...).Error())
}

func TestLargeRecordsAreNotAllHeldAtOnce(t *testing.T) {
	f, value := newFakeTopic(40), strings.Repeat("x", 900_000)
	for i, log := range f.logs {
		log.write(recordAt(int64(i), value))
	}
	r, err := newReader(f.topic(), nil, Query{}, time.Now())
	require.NoError(t, err)
	r.budget = time.Hour
	require.NoError(t, r.read(t.Context()))
	assert.Equal(t, []position{{39, 0}, {38, 0}, {37, 0}, {36, 0}}, positionsOf(r.page("")))
	assert.LessOrEqual(t, r.heldBytes, maxHeldBytes+pageBytes)
}

func TestARecordIsCutToItsLimitBetweenCharacters(t *testing.T) {
	long := bytes.Repeat([]byte("語"), 1000)
	record := batch.Record{Key: long, Value: long}
	record.SetHeaders(slices.Repeat([]string{"", ""}, 1000)...)
	copied, cut := copyOf(record, 1000)
	assert.Equal(t, &Cut{KeyBytes: 3000, ValueBytes: 3000, Headers: 1000}, cut)
	assert.Equal(t, []int{249, 7, 525}, []int{len(copied.Key), len(copied.Headers), len(copied.Value)})
	assert.True(t, utf8.Valid(copied.Key) && utf8.Valid(copied.Value))

	copied, cut = copyOf(record, 38_000)
	assert.Nil(t, cut)
	assert.Equal(t, []int{3000, 1000, 3000}, []int{len(copied.Key), len(copied.Headers), len(copied.Value)})
}

func TestADamagedCursorIsRefusedOrHarmless(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	f := newFakeTopic(4)
	for i := range int64(40) {
		f.logs[i%4].write(recordAt(i, "v"))
	}
	page, err := f.read(Query{Limit: 5}, time.Hour)
	require.NoError(t, err)
	for length := 1; length < len(page.Older); length++ {
		_, err := f.read(Query{Cursor: page.Older[:length]}, time.Hour)
		require.ErrorIs(t, err, errBadCursor, length)
	}
	for range 2000 {
		data, _ := base64.RawURLEncoding.DecodeString(page.Older)
		data[random.IntN(len(data))] = byte(random.Uint32())
		data = slices.Insert(data, 20+random.IntN(len(data)-20), bytes.Repeat([]byte{0xff}, random.IntN(2)*random.IntN(10))...)
		damaged, err := f.read(Query{Cursor: base64.RawURLEncoding.EncodeToString(data)}, time.Hour)
		if err != nil {
			require.ErrorContains(t, err, "the cursor")
		}
		require.Empty(t, damaged.Unread)
		require.LessOrEqual(t, len(damaged.Records), 40)
	}
}
