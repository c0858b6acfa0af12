package storage

import (
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/testutil/golden"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

func twoDirs(o *Options) { o.Dirs = []string{"/a/data", "/b/data"} }

func TestADataDirectoryServesOneProcess(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(0), onDisk(t))
	_, err := Open(f.options)
	require.ErrorContains(t, err, f.options.Dirs[0]+" is in use by another process")
	f.restart()
	f.stop()
	_, err = Open(optionsFor(vfs.OS{}, f.options.Dirs[0], f.options.Dirs[0]+"/"))
	require.ErrorContains(t, err, "listed twice")
}

func TestCleanShutdownMarkers(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(0), twoDirs)
	stopCleanly := func(epoch int64) {
		f.start(t)
		f.fill(1)
		require.NoError(t, f.manager.Close(epoch))
	}
	stopCleanly(7)
	f.crash()
	require.Equal(t, [2]int64{7, 1}, [2]int64{f.manager.CleanShutdownEpoch(), f.LogEndOffset()})

	require.NoError(t, f.manager.Close(8))
	f.crash()
	require.EqualValues(t, 7, f.manager.CleanShutdownEpoch(), "a process that never began changes nothing")

	f.start(t)
	f.crash()
	require.Zero(t, f.manager.CleanShutdownEpoch())

	stopCleanly(9)
	f.remove("/b/data")
	f.openOn(f.options.FS)
	require.Zero(t, f.manager.CleanShutdownEpoch(), "one directory was wiped")
}

func TestLogsSpreadOverTheDirectories(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(0), twoDirs)
	for partition := range int32(3) {
		_, err := f.manager.Create(ID{Topic: "orders", Partition: partition}, f.config)
		require.NoError(t, err)
	}
	require.Equal(t, []string{"orders-1", "orders-3"}, f.names("/a/data"))
	require.Equal(t, []string{"orders-0", "orders-2"}, f.names("/b/data"))
	for _, id := range []ID{testID, {Topic: "../up"}, {}, {Topic: "t", Partition: -1}} {
		_, err := f.manager.Create(id, f.config)
		require.Error(t, err, id)
	}
}

func TestDeletionIsDurableAndFreesTheName(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(0))
	f.fill(3)
	require.NoError(t, f.Flush())
	old := f.Log
	long, err := f.manager.Create(ID{Topic: strings.Repeat("t", 249), Partition: 99999}, f.config)
	require.NoError(t, err)
	require.NoError(t, f.manager.Delete(old))
	require.NoError(t, f.manager.MarkStray(long))
	f.refuses(f.keyed("a", "b"), kerr.NotLeaderForPartition)
	afterPowerCut, err := Open(optionsFor(f.memory().CutPower(rand.New(rand.NewPCG(1, 1)), 0), f.options.Dirs...))
	require.NoError(t, err)
	require.Empty(t, afterPowerCut.Logs(), "a deletion that has been confirmed must not come undone")
	require.NoError(t, afterPowerCut.Close(0))

	f.Log, err = f.manager.Create(ID{TopicID: [16]byte{2}, Topic: "orders", Partition: 3}, f.config)
	require.NoError(t, err)
	require.NoError(t, f.Flush())
	f.crash()
	require.Equal(t, [2]int64{2, 0}, [2]int64{int64(f.ID().TopicID[0]), f.LogEndOffset()})

	f.start(t)
	require.Eventually(t, func() bool { return len(f.names("/data")) == 2 }, patient, poll)
	stray := f.names("/data")[1]
	require.True(t, strings.HasSuffix(stray, "-stray") && len(stray) <= 255, stray)
}

func TestWhatIsNotALogIsLeftAlone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(0))
	f.stop()
	for _, name := range []string{"__cluster_metadata", "lost+found", "do-not-delete", "backup-1"} {
		require.NoError(t, f.options.FS.Mkdir("/data/"+name))
	}
	foreign := segment.Name(5, segment.LogSuffix)
	require.NoError(t, vfs.WriteFile(f.options.FS, "/data/backup-1/"+foreign, []byte("not batches")))
	require.NoError(t, vfs.WriteFile(f.options.FS, "/data/notes-1", nil))
	f.flip(f.path(partitionMetadataFile), 25)
	before := f.names("/data")

	manager, err := Open(f.options)
	require.NoError(t, err)
	require.NoError(t, manager.Start())
	var ids []ID
	for _, l := range manager.Logs() {
		ids = append(ids, l.ID())
	}
	require.NoError(t, manager.Close(0))
	require.ElementsMatch(t, []ID{testID}, ids)
	require.Equal(t, before, f.names("/data"))
	require.Equal(t, []string{foreign}, f.names("/data/backup-1"))
	identity, err := vfs.ReadFile(f.options.FS, f.path(partitionMetadataFile))
	require.NoError(t, err)
	require.Equal(t, "version: 0\ntopic_id: AQAAAAAAAAAAAAAAAAAAAA", string(identity))
}

func TestANewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(0))
	f.stop()
	f.edit(f.path(stateFile), func(data []byte) []byte {
		data[4] = 2
		binary.BigEndian.PutUint32(data, crc32.Checksum(data[4:], crc32.MakeTable(crc32.Castagnoli)))
		return data
	})
	_, err := Open(f.options)
	require.ErrorContains(t, err, "format 2 is of a newer release")
}

// replayAfterKill is how many bytes recovery would read now, and from which segments.
func (f *fixture) replayAfterKill() (bytes int64, opened []string) {
	files := f.memory().Kill()
	var read sync.Map
	files.SetHook(func(op memfs.Op, path string) error {
		if _, _, isSegment := segment.ParseName(filepath.Base(path)); isSegment && op == memfs.Read {
			read.Store(filepath.Base(path), nil)
		}
		return nil
	})
	manager, err := Open(optionsFor(files, f.options.Dirs...))
	require.NoError(f.t, err)
	for _, l := range manager.Logs() {
		bytes += l.local.dirty.replayBytes.Load()
	}
	for name := range read.Range {
		opened = append(opened, name.(string))
	}
	return bytes, opened
}

// inBubble runs a started LogManager on the fake clock of package synctest.
func inBubble(t *testing.T, config Config, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, config, func(o *Options) { o.now, o.checkpointBytes = time.Now, 100*filledSize })
		f.start(t)
		synctest.Wait()
		test(t, f)
	})
}

func TestTheRecoveryPointKeepsMoving(t *testing.T) {
	t.Parallel()
	inBubble(t, plain(250*filledSize), func(t *testing.T, f *fixture) {
		for range 3 {
			f.fill(100)
			synctest.Wait()
		}
		f.fill(10)
		bytes, opened := f.replayAfterKill()
		require.EqualValues(t, 10*filledSize, bytes)
		require.Equal(t, []string{segment.Name(250, segment.LogSuffix)}, opened)

		time.Sleep(smallCheckpointAfter + 2*checkpointerInterval)
		_, opened = f.replayAfterKill()
		require.Empty(t, opened)
	})
}

func TestManyLogsTogetherHaveABoundedReplay(t *testing.T) {
	t.Parallel()
	inBubble(t, plain(0), func(t *testing.T, f *fixture) {
		for partition := range int32(10) {
			var err error
			f.Log, err = f.manager.Create(ID{Topic: "many", Partition: partition}, f.config)
			require.NoError(t, err)
			f.fill(60)
		}
		time.Sleep(3 * checkpointerInterval)
		bytes, _ := f.replayAfterKill()
		require.LessOrEqual(t, bytes, totalReplayFactor*f.options.checkpointBytes)
	})
}

func TestFlushMs(t *testing.T) {
	t.Parallel()
	config := plain(0)
	config.FlushMs = 50
	inBubble(t, config, func(t *testing.T, f *fixture) {
		for range 5 {
			f.fill(1)
			time.Sleep(51 * time.Millisecond)
			require.Equal(t, f.LogEndOffset(), f.FlushedOffset())
		}
	})
}

func TestAnIdleLogHoldsNothingAndCostsNoFileOperation(t *testing.T) {
	t.Parallel()
	config := compacted(1 << 20)
	config.Delete = true
	inBubble(t, config, func(t *testing.T, f *fixture) {
		f.fill(10)
		time.Sleep(2 * smallCheckpointAfter)
		f.AdvanceHighWatermark(10)
		time.Sleep(2 * smallCheckpointAfter)
		require.False(t, f.watched.Load())
		require.Zero(t, f.memory().OpenFiles())

		var operations atomic.Int32
		f.memory().SetHook(func(memfs.Op, string) error {
			operations.Add(1)
			return nil
		})
		time.Sleep(time.Hour)
		require.Zero(t, operations.Load())
		f.crash()
		require.EqualValues(t, 10, f.HighWatermark())
	})
}

// This test measures the whole process, so it does not run in parallel.
func TestAnIdleLogTakesLittleMemory(t *testing.T) {
	const count = 500
	f := newFixture(t, plain(0))
	for partition := range int32(count) {
		l, err := f.manager.Create(ID{Topic: "many", Partition: partition}, f.config)
		require.NoError(t, err)
		_, err = l.Append(produced(1, 0, 0, 1), 0)
		require.NoError(t, err)
	}
	f.stop()
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // empties the pools
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()
	manager, err := Open(f.options)
	require.NoError(t, err)
	require.Less(t, (heap()-before)/count, int64(3<<10))
	require.Len(t, manager.Logs(), count+1)
	runtime.KeepAlive(f)
}

func TestFormatVersion1StaysReadable(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/format1")))
	f := &fixture{t: t, options: optionsFor(vfs.OS{}, dir), config: plain(0)}
	f.openOn(vfs.OS{})
	defer f.stop()
	require.Equal(t, [2]int64{12, 4}, [2]int64{f.manager.CleanShutdownEpoch(), f.HighWatermark()})
	require.Equal(t, []string{"1:a=", "3:k=v", "4:b=2", "5:c=3", "6:d=4"}, f.contents())
	f.requireIntact(f.batches())
}

func TestTheStoredShapesAreFrozen(t *testing.T) {
	t.Parallel()
	golden.Shapes(t, map[string]any{stateFile: checkpointState{}, cleanShutdownFile: cleanShutdownMarker{}, "epoch.note": epochNote{}, "producers": producerSnapshot{},
		"journal.created": createdLog{}, flushFile: flushNote{}})
}
