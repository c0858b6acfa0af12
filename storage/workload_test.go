package storage

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
)

// workload drives a log and its model through the same random steps.
type workload struct {
	*fixture
	model  model
	random *rand.Rand
	epoch  int32
}

func newWorkload(t require.TestingT, seed uint64, segmentBytes int64, compact, journaled bool) *workload {
	config := plain(segmentBytes)
	config.Compact, config.DeleteRetentionMs = compact, 30
	w := &workload{random: rand.New(rand.NewPCG(seed, 0))}
	adjust := []func(*Options){func(o *Options) { o.CleanerMemory, o.bulkLogs = 24<<w.random.IntN(8), w.random.IntN(2) }}
	if journaled {
		config.FlushMessages, adjust = 1, append(adjust, withJournal)
	}
	w.fixture = newFixture(t, config, adjust...)
	require.NoError(t, w.Flush())
	w.awaitJournals()
	return w
}

func (w *workload) steps() map[string]func() {
	steps := map[string]func(){
		"append": w.append, "append some": func() { w.append(); w.append(); w.append() }, "replicate": w.replicate,
		"flush": w.flush, "checkpoint": func() { require.NoError(w.t, w.checkpoint()) },
		"checkpoint in bulk": func() { w.LogDir().checkpointInBulk([]*Log{w.Log}) },
		"new epoch":          w.newEpoch, "truncate": w.truncate, "delete before": w.deleteBefore,
		"retain": w.retainSome, "compact": w.compactOnce,
	}
	if w.hasJournal() {
		steps["change flush.messages"] = w.changeFlushMessages
		steps["append and flush"] = func() { w.append(); w.append(); w.flush() }
	}
	for name, step := range steps {
		steps[name] = func() { step(); w.awaitJournals() }
	}
	return steps
}

// changeFlushMessages mostly has the log use the journal.
func (w *workload) changeFlushMessages() {
	w.config.FlushMessages = min(1, w.random.Int64N(3))
	require.NoError(w.t, w.Configure(w.config))
}

func (w *workload) offset() int64 {
	return w.model.start + w.random.Int64N(w.model.end-w.model.start+1)
}

func (w *workload) batch() batch.Batch {
	w.clock.Add(w.random.Int64N(10))
	records := make([]batch.Record, 1+w.random.IntN(4))
	for i := range records {
		records[i] = batch.Record{Timestamp: w.clock.Load() - w.random.Int64N(30), Key: fmt.Append(nil, w.random.IntN(8))}
		if w.random.IntN(4) > 0 {
			records[i].Value = fmt.Append(nil, w.random.Uint32(), strings.Repeat(".", w.random.IntN(1<<w.random.IntN(12))))
		}
	}
	b, err := batch.Build(records).Recompress([]batch.Codec{batch.None, batch.None, batch.Snappy, batch.LZ4}[w.random.IntN(4)])
	require.NoError(w.t, err)
	return b
}

func (w *workload) note(b batch.Batch) {
	w.model.records = append(w.model.records, recordsOf(w.t, 0, b)...)
	if w.model.end = b.LastOffset() + 1; b.ProducerID() >= 0 {
		w.model.produced = append(w.model.produced, b)
	}
}

func (w *workload) append() {
	b := w.batch()
	if id := w.random.Int64N(4); id < 3 {
		var sequence int32
		for _, p := range w.local.producers.SnapshotBelow(math.MaxInt64) {
			if last := p.Batches[len(p.Batches)-1]; p.ID == id {
				sequence = last.BaseSequence + int32(last.LastOffset-last.BaseOffset) + 1
			}
		}
		b.SetProducer(id, 0, sequence)
	}
	appended, err := w.Append(b, w.epoch)
	require.NoError(w.t, err)
	require.Equal(w.t, w.model.end, appended.BaseOffset)
	w.note(b)
}

func (w *workload) replicate() {
	var data []byte
	for range 1 + w.random.IntN(4) {
		b := w.batch()
		b.AssignOffsets(w.model.end+w.random.Int64N(5)/3*w.random.Int64N(4), w.epoch)
		w.note(b)
		data = append(data, b...)
	}
	require.NoError(w.t, w.AppendReplicated(data))
}

func (w *workload) flush() {
	require.NoError(w.t, w.Flush())
	require.Equal(w.t, w.model.end, w.FlushedOffset())
}

func (w *workload) newEpoch() {
	w.epoch++
	require.NoError(w.t, w.AssignEpochStartOffset(w.epoch, w.LogEndOffset()))
	require.Equal(w.t, w.epoch, w.LatestEpoch())
}

func (w *workload) truncate() {
	offset := max(w.offset(), w.offset(), w.offset())
	if w.random.IntN(20) == 0 {
		offset = w.model.start / 2
	}
	end := offset
	for _, b := range w.batches() {
		if b.LastOffset() >= offset {
			end = min(end, max(b.BaseOffset(), w.model.start))
		}
	}
	require.NoError(w.t, w.TruncateTo(offset))
	w.model.start = min(w.model.start, end)
	w.model.endAt(end)
	w.model.records = between(w.model.records, 0, end)
}

func (w *workload) deleteBefore() {
	w.model.start = min(w.offset(), w.offset(), w.offset())
	require.NoError(w.t, w.commitAndDeleteBefore(w.model.start))
	w.model.records = between(w.model.records, w.model.start, math.MaxInt64)
}

func (w *workload) retainSome() {
	config := w.config
	config.Delete, config.RetentionMs = true, w.random.Int64N(300)
	w.AdvanceHighWatermark(w.offset())
	committed := w.HighWatermark()
	require.NoError(w.t, w.Configure(config))
	require.NoError(w.t, w.applyRetention())
	require.NoError(w.t, w.Configure(w.config))
	require.LessOrEqual(w.t, w.LogStartOffset(), committed)
	for _, r := range between(w.model.records, 0, w.LogStartOffset()) {
		require.Greater(w.t, w.clock.Load()-r.timestamp, config.RetentionMs)
	}
	w.model.start = w.LogStartOffset()
	w.model.records = between(w.model.records, w.model.start, math.MaxInt64)
}

func (w *workload) compactOnce() {
	w.AdvanceHighWatermark(max(w.offset(), w.offset()))
	progress, err := compactLog(w.Log, unthrottled)
	require.NoError(w.t, err)
	after := w.records()
	w.requireCompactionOf(w.model.records, after)
	require.Equal(w.t, between(w.model.records, w.HighWatermark(), math.MaxInt64), between(after, w.HighWatermark(), math.MaxInt64))
	seen := map[string]bool{}
	for _, r := range between(after, 0, progress.FirstDirtyOffset) {
		require.False(w.t, seen[r.key], "key %s is there twice below %d", r.key, progress.FirstDirtyOffset)
		seen[r.key] = true
	}
	w.model.records = after
}

// crash continues on what a power cut leaves.
func (w *workload) crash() {
	w.openOn(w.memory().CutPower(w.random, w.random.Float64()))
	w.model.records = w.requirePrefix(w.model, w.model)
	w.model.endAt(w.LogEndOffset())
}

func (w *workload) kill() {
	if w.GapUnflushed() { // as a follower does before it acknowledges
		w.flush()
	}
	latest := w.LatestEpoch()
	w.openOn(w.memory().Kill())
	require.Equal(w.t, latest, w.LatestEpoch())
}

func (w *workload) check() {
	all := w.batches()
	require.Equal(w.t, [2]int64{w.model.start, w.model.end}, [2]int64{w.LogStartOffset(), w.LogEndOffset()})
	require.Equal(w.t, between(w.model.records, 0, math.MaxInt64), recordsOf(w.t, w.LogStartOffset(), all...))
	w.requireIntact(all, w.model.produced...)
	for range 3 {
		w.requireRead(all, w.offset(), w.offset()+w.random.Int64N(30), w.random.IntN(1<<w.random.IntN(16)), w.random.IntN(2) == 0)
		w.requireTimeLookups(w.model.records, epochMs-30+w.random.Int64N(w.clock.Load()-epochMs+40), w.offset()+w.random.Int64N(10))
	}
	w.model.flushed, w.model.flushesAll = w.FlushedOffset(), w.config.FlushMessages == 1
}

var segmentSizes = []int64{1, 400, 3000, 1 << 20}

func TestLogMatchesItsModel(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		w := newWorkload(t, rapid.Uint64().Draw(t, "seed"), rapid.SampledFrom(segmentSizes).Draw(t, "segment.bytes"),
			rapid.Bool().Draw(t, "compact"), rapid.Bool().Draw(t, "journal"))
		steps := w.steps()
		steps["restart"], steps["kill"], steps["power cut"], steps[""] = func() { w.restart() }, w.kill, w.crash, w.check
		actions := map[string]func(*rapid.T){}
		for name, step := range steps {
			actions[name] = func(*rapid.T) { step() }
		}
		t.Repeat(actions)
		w.stop()
		require.Zero(t, w.memory().OpenFiles())
	})
}

// cutPowerDuring returns what a power cut would leave at each operation that step makes.
func (w *workload) cutPowerDuring(files *memfs.FS, step func()) (images []*memfs.FS) {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(w.random.Uint64(), 0))
	files.SetHook(func(op memfs.Op, _ string) error {
		mu.Lock()
		defer mu.Unlock()
		if op != memfs.Read && op != memfs.Space {
			images = append(images, files.CutPower(random, []float64{0, 0.5, 0.9}[random.IntN(3)]))
		}
		return nil
	})
	defer files.SetHook(nil)
	step()
	return images
}

// requireRecovery opens an image, and now and then cuts the power during that too.
func (w *workload) requireRecovery(image *memfs.FS, before model) {
	survivor := &fixture{t: w.t, options: w.options, config: w.config}
	stillEligible := w.config.FlushMessages == 1 && before.flushesAll
	images := []*memfs.FS{image}
	if w.random.IntN(8) == 0 {
		images = w.cutPowerDuring(image, func() { survivor.openOn(image) })
	}
	for _, image := range images {
		survivor.openOn(image)
		survivor.requirePrefix(before, w.model)
		require.True(w.t, survivor.FlushedAllAcknowledged() || !stillEligible, "a power cut has cost the log its claim")
	}
}

func TestPowerCutAtEveryFileOperation(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*powerCutSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w := newWorkload(t, seed, segmentSizes[seed%4], seed%3 > 0, seed/4%2 == 0)
			steps := w.steps()
			names := slices.Sorted(maps.Keys(steps))
			for range 40 {
				name, before := names[w.random.IntN(len(names))], w.model
				for _, image := range w.cutPowerDuring(w.memory(), steps[name]) {
					w.requireRecovery(image, before)
				}
				w.check()
				w.requireRecovery(w.memory().CutPower(w.random, 0), w.model)
				if w.random.IntN(10) == 0 {
					w.kill()
					w.check()
				}
			}
		})
	}
}

var powerCutSeeds = flag.Int("powercut.seeds", 20, "how many seeded workloads have the power cut at every file operation")
