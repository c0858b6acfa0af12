package journal

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/testutil/golden"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/storage/internal/diskguard"
	"github.com/ikada-io/ikada/storage/internal/filecache"
)

// Package storage tests the journal together with its logs. These tests cover what those cannot arrange.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func optionsOn(files *memfs.FS) Options {
	return Options{
		Dir: "/journal", Files: filecache.New(files, func() int { return 4 }, 4), Guard: diskguard.New(files, "/", 1, zap.NewNop()),
		Random: func() uint64 { return 7 }, Now: time.Now, Logger: zap.NewNop(),
		Fail: func(err error) error { return err }, Failure: func() error { return nil },
		Limits: Limits{BypassBytes: 4000, GroupBytes: 4096, FileBytes: 256 << 10},
	}
}

// testLog has 3,000 bytes for each offset, so each append makes a group of its own.
type testLog struct {
	*Stream
	flushed atomic.Int64
	end     int64
}

func (l *testLog) Flushed() *atomic.Int64     { return &l.flushed }
func (*testLog) Checkpoint(func() bool) error { return nil }

func (l *testLog) append(text string) {
	l.end++
	l.Append(batch.Build([]batch.Record{{Value: fmt.Appendf(nil, "%-3000s", text)}}), End{Offset: l.end, Position: 4000 * l.end})
}

// begin returns a log whose journal has files large enough for several groups.
func begin(t *testing.T, files *memfs.FS) (*Journal, *testLog) {
	options := optionsOn(files)
	options.Limits.GroupBytes = 256 << 10
	j, err := Create(options)
	require.NoError(t, err)
	j.limits.GroupBytes = 4096
	l := &testLog{}
	l.Stream = j.Begin(l, nil)
	j.Wait()
	return j, l
}

// reopen returns the texts of the log's batches.
func reopen(t *testing.T, files *memfs.FS, key uint64) (*Journal, *testLog, []string) {
	r, err := Open(optionsOn(files))
	require.NoError(t, err)
	require.False(t, r.Corrupt(0))
	l := &testLog{}
	stream, entries, complete := r.Claim(key, 0, l)
	require.True(t, complete)
	var texts []string
	for _, e := range entries[1:] {
		payload, err := e.AppendPayload(nil)
		require.NoError(t, err)
		require.NoError(t, batch.Batch(payload).Walk(func(r batch.Record) bool {
			texts, l.end = append(texts, strings.TrimSpace(string(r.Value))), e.End.Offset
			return true
		}))
	}
	l.Stream = stream
	return r.Finish(), l, texts
}

// duringSync runs add while the writer is held in a sync, so that all that it adds shares the next one.
func duringSync(files *memfs.FS, l *testLog, add func(), onNextSync func()) {
	entered, gate := make(chan struct{}), make(chan struct{})
	var syncs atomic.Int32
	files.SetHook(func(op memfs.Op, path string) error {
		if op == memfs.Sync && strings.HasSuffix(path, fileSuffix) {
			switch syncs.Add(1) {
			case 1:
				close(entered)
				<-gate
			case 2:
				onNextSync()
			}
		}
		return nil
	})
	l.append("first")
	l.WhenDurable(func(error) {})
	<-entered
	add()
	close(gate)
	l.journal.Wait()
}

func TestGroupsThatSharedASyncWithATornOneNeverComeBack(t *testing.T) {
	t.Parallel()
	files := memfs.New(1 << 30)
	_, l := begin(t, files)
	var images []*memfs.FS
	duringSync(files, l, func() { l.append("a"); l.append("b"); l.append("c") }, func() {
		for seed := range uint64(40) {
			images = append(images, files.CutPower(rand.New(rand.NewPCG(seed, 0)), 0.7))
		}
	})
	lengths := map[int]bool{}
	for _, image := range images {
		j, after, texts := reopen(t, image, l.Key())
		require.Equal(t, []string{"first", "a", "b", "c"}[:max(1, len(texts))], texts)
		lengths[len(texts)] = true
		after.append("x")
		after.append("y")
		j.Wait()
		require.Equal(t, after.end, after.flushed.Load())
		_, _, again := reopen(t, image.CutPower(rand.New(rand.NewPCG(0, 0)), 0), l.Key())
		require.Equal(t, append(texts, "x", "y"), again)
	}
	require.Len(t, lengths, 4)
}

func TestAJournalThatIsFarBehindIsBypassed(t *testing.T) {
	t.Parallel()
	files := memfs.New(1 << 30)
	j, l := begin(t, files)
	duringSync(files, l, func() {
		for range 2 * maxQueuedGroups {
			l.append("more")
		}
	}, func() {})
	require.True(t, l.NeedsSync())
	require.EqualValues(t, maxQueuedGroups, l.flushed.Load())
	l.Synced(l.Mark(End{Offset: l.end}))
	j.Wait()
	require.Equal(t, l.end, l.flushed.Load())
}

func TestEitherCopyOfTheManifestIsEnough(t *testing.T) {
	t.Parallel()
	files := memfs.New(1 << 30)
	j, l := begin(t, files)
	l.append("kept")
	j.Wait()
	for _, name := range manifestNames {
		image := files.Kill()
		require.NoError(t, vfs.WriteFile(image, "/journal/"+name, []byte("damaged")))
		_, _, texts := reopen(t, image, l.Key())
		require.Equal(t, []string{"kept"}, texts)
	}
}

func TestTheFormatIsFrozen(t *testing.T) {
	t.Parallel()
	golden.Shapes(t, map[string]any{"manifest": manifest{}})
	payload := []byte(batch.Build([]batch.Record{{Value: []byte("value")}}))
	want := Entry{Kind: Batches, Flushed: true, End: End{1, 2, 3}, Sequence: 4, Size: len(payload), key: 6}
	group := append(want.appendTo(make([]byte, groupHeaderSize)), payload...)
	header := groupHeader{len(group), 7, 8, 9, 10}
	header.seal(group, addToChecksum(0, group[groupHeaderSize:]))
	golden.Bytes(t, "group", group)
	require.Equal(t, []Kind{1, 2, 3, 4, 5, 6}, []Kind{Created, Batches, Epochs, Synced, checkpointed, deleted})

	gotHeader, intact := readGroupHeader(group, 7, 8)
	got, whole := readEntry(group[groupHeaderSize:])
	require.True(t, intact && whole)
	require.Equal(t, header, gotHeader)
	require.Equal(t, want, got)
	require.Equal(t, payload, group[groupHeaderSize+entryHeaderSize:])
	for bit := range 8 * len(group) {
		damaged := slices.Clone(group)
		damaged[bit/8] ^= 1 << (bit % 8)
		_, intact = readGroupHeader(damaged, 7, 8)
		require.False(t, intact, "bit %d", bit)
	}
	_, intact = readGroupHeader(group, 7, 9)
	require.False(t, intact, "a group of an earlier generation")
}
