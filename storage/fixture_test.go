package storage

import (
	"fmt"
	"math"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/storage/internal/journal"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	epochMs = 1_800_000_000_000
	patient = time.Minute
	poll    = 2 * time.Millisecond
)

var testID = ID{TopicID: [16]byte{1}, Topic: "orders", Partition: 3}

func unthrottled(int) error { return nil }

// plain keeps everything, in segments of the given size.
func plain(segmentBytes int64) Config {
	return Config{SegmentBytes: segmentBytes, IndexIntervalBytes: 100, RetentionMs: -1, RetentionBytes: -1, FlushMs: math.MaxInt64}
}

func compacted(segmentBytes int64) Config {
	config := plain(segmentBytes)
	config.Compact, config.DeleteRetentionMs = true, 1000
	return config
}

// fixture is a LogManager with one log, and a clock that only the test moves. The background work
// runs only after start, so most tests call the steps of that work themselves.
type fixture struct {
	*Log
	manager     *LogManager
	t           require.TestingT
	options     Options
	config      Config
	clock       *atomic.Int64
	corruptions atomic.Int32
	failures    atomic.Int32
}

func newFixture(t require.TestingT, config Config, adjust ...func(*Options)) *fixture {
	f := &fixture{t: t, config: config, clock: new(atomic.Int64)}
	f.clock.Store(epochMs)
	f.options = Options{
		Dirs: []string{"/data"}, FS: memfs.New(1 << 40), Rand: env.SeededRand(1), maxOpenFiles: 4,
		now:          func() time.Time { return time.UnixMilli(f.clock.Load()) },
		OnCorruption: func(*Log) { f.corruptions.Add(1) },
		OnFailure:    func(*LogDir, error) { f.failures.Add(1) },
	}
	for _, change := range adjust {
		change(&f.options)
	}
	manager, err := Open(f.options)
	require.NoError(t, err)
	f.manager = manager
	f.enableJournal()
	f.Log, err = manager.Create(testID, config)
	require.NoError(t, err)
	f.awaitJournals() // The first append would otherwise take a checkpoint in some runs.
	return f
}

// withJournal gives the directory a journal with files of a few blocks, which is soon freed and reused.
func withJournal(o *Options) {
	o.journalLimits = journal.Limits{BypassBytes: 1500, GroupBytes: 8 << 10, FileBytes: 32 << 10, BacklogBytes: 32 << 10}
}

func (f *fixture) hasJournal() bool { return f.options.journalLimits != journal.Limits{} }

func (f *fixture) enableJournal() {
	if f.hasJournal() {
		f.manager.EnableJournal()
	}
}

// awaitJournals returns once the journals have nothing left to do.
func (f *fixture) awaitJournals() {
	for _, d := range f.manager.dirs {
		if j := d.journal.current.Load(); j != nil {
			j.Wait()
		}
	}
}

// optionsFor returns the least options that open the directories.
func optionsFor(files vfs.FS, dirs ...string) Options {
	return Options{Dirs: dirs, FS: files, Rand: env.SeededRand(2)}
}

func onDisk(t testing.TB) func(*Options) {
	return func(o *Options) { o.FS, o.Dirs = vfs.OS{}, []string{t.TempDir()} }
}

func (f *fixture) memory() *memfs.FS { return f.options.FS.(*memfs.FS) }

func (f *fixture) start(t testing.TB) {
	require.NoError(t, f.manager.Start())
	manager := f.manager
	t.Cleanup(func() { _ = manager.Close(0) })
}

func (f *fixture) stop() { require.NoError(f.t, f.manager.Close(0)) }

// openOn continues on a file system, and leaves the present manager behind without closing it.
func (f *fixture) openOn(files vfs.FS) {
	f.options.FS = files
	manager, err := Open(f.options)
	require.NoError(f.t, err)
	require.Len(f.t, manager.Logs(), 1)
	f.manager, f.Log = manager, manager.Logs()[0]
	f.enableJournal()
	require.NoError(f.t, f.Configure(f.config))
	f.awaitJournals()
}

func (f *fixture) restart(meanwhile ...func()) {
	f.stop()
	for _, step := range meanwhile {
		step()
	}
	f.openOn(f.options.FS)
}

func (f *fixture) add(b batch.Batch) AppendInfo {
	appended, err := f.Append(b, max(0, f.LatestEpoch()))
	require.NoError(f.t, err)
	return appended
}

// put appends a record; an empty value makes a tombstone.
func (f *fixture) put(key, value string) { f.add(f.keyed(key, value)) }

func (f *fixture) keyed(key, value string) batch.Batch {
	record := batch.Record{Timestamp: f.clock.Load(), Key: []byte(key)}
	if value != "" {
		record.Value = []byte(value)
	}
	return batch.Build([]batch.Record{record})
}

// filledSize is the size of each batch of fill.
const filledSize = 100

func (f *fixture) fill(count int) {
	for range count {
		f.put(fmt.Sprintf("%04d", f.LogEndOffset()%10000), "twenty-eight bytes of value.")
	}
}

// deleteBefore is DeleteBeforeAsync, and waits for the result.
func (f *fixture) deleteBefore(offset int64) error {
	result := make(chan error, 1)
	if err := f.DeleteBeforeAsync(offset, func(err error) { result <- err }); err != nil {
		return err
	}
	return <-result
}

// commitAndDeleteBefore advances the high watermark and then the log start offset, and waits for both.
func (f *fixture) commitAndDeleteBefore(offset int64) error {
	f.AdvanceHighWatermark(offset)
	return f.deleteBefore(offset)
}

func (f *fixture) applyRetention() error {
	return applyRetention(f.Log, *f.Log.config.Load(), f.LogDir().options)
}

func (f *fixture) expireProducers() { require.NoError(f.t, expireProducers(f.Log, f.LogDir().options)) }

func (f *fixture) path(name string) string { return f.local.files.path(name) }

// rollAndCompact commits everything and compacts until no round is left unfinished.
func (f *fixture) rollAndCompact() {
	require.NoError(f.t, f.update(func(local *localLog) error { return local.rollIf(func(segment.Info) bool { return true }) }))
	f.AdvanceHighWatermark(f.LogEndOffset())
	for more := true; more; {
		progress, err := compactLog(f.Log, unthrottled)
		require.NoError(f.t, err)
		more = progress.Unfinished
	}
}

// fetch reads once and splits the result.
func fetch(l *Log, offset, limit int64, maxBytes int, atLeastOne bool) (batches []batch.Batch, err error) {
	slice, err := l.Read(offset, limit, maxBytes, atLeastOne)
	defer slice.Release()
	data := make([]byte, slice.Len())
	if err == nil {
		err = slice.ReadInto(data)
	}
	for len(data) > 0 && err == nil {
		var b batch.Batch
		if b, data, err = batch.Next(data); err == nil && !b.ChecksumValid() {
			err = fmt.Errorf("the batch at %d was served with a bad checksum", b.BaseOffset())
		}
		batches = append(batches, b)
	}
	if err == nil && len(batches) > 0 && slice.Next() != batches[len(batches)-1].LastOffset()+1 {
		err = fmt.Errorf("the slice's next offset is %d", slice.Next())
	}
	return batches, err
}

// fetchFrom reads to the end or the first error.
func fetchFrom(l *Log, offset int64) (all []batch.Batch, err error) {
	for {
		batches, err := fetch(l, offset, l.LogEndOffset(), 1<<20, true)
		if len(batches) == 0 || err != nil {
			return all, err
		}
		all, offset = append(all, batches...), batches[len(batches)-1].LastOffset()+1
	}
}

func (f *fixture) batches() []batch.Batch {
	all, err := fetchFrom(f.Log, f.LogStartOffset())
	require.NoError(f.t, err)
	return all
}

// record is comparable; an empty value stands for a tombstone.
type record struct {
	offset, timestamp int64
	epoch             int32
	key, value        string
}

func recordsOf(t require.TestingT, from int64, batches ...batch.Batch) (records []record) {
	for _, b := range batches {
		require.NoError(t, b.Walk(func(r batch.Record) bool {
			if r.Offset >= from {
				records = append(records, record{r.Offset, r.Timestamp, b.LeaderEpoch(), string(r.Key), string(r.Value)})
			}
			return true
		}))
	}
	return records
}

func (f *fixture) records() []record { return recordsOf(f.t, f.LogStartOffset(), f.batches()...) }

// contents lists the records as "offset:key=value".
func (f *fixture) contents() (lines []string) {
	for _, r := range f.records() {
		lines = append(lines, fmt.Sprintf("%d:%s=%s", r.offset, r.key, r.value))
	}
	return lines
}

func (f *fixture) file(base int64, suffix string) string { return f.path(segment.Name(base, suffix)) }

func (f *fixture) edit(path string, change func([]byte) []byte) {
	data, err := vfs.ReadFile(f.options.FS, path)
	require.NoError(f.t, err)
	require.NoError(f.t, vfs.WriteFile(f.options.FS, path, change(data)))
}

func (f *fixture) flip(path string, position int) {
	f.edit(path, func(data []byte) []byte {
		data[position] ^= 1
		return data
	})
}

func (f *fixture) remove(path string) { require.NoError(f.t, f.options.FS.Remove(path)) }

func (f *fixture) bases() (bases []int64) {
	for _, s := range f.view().segments {
		bases = append(bases, s.BaseOffset())
	}
	return bases
}

func (f *fixture) names(dir string) (names []string) {
	entries, err := f.options.FS.List(dir)
	require.NoError(f.t, err)
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	return names
}
