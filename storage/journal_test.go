package storage

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

func syncing(segmentBytes int64) Config {
	config := plain(segmentBytes)
	config.FlushMessages = 1
	return config
}

func inJournal(path string) bool { return filepath.Base(filepath.Dir(path)) == journalDir }

// roomyJournal is withJournal with files that a short test never fills.
func roomyJournal(o *Options) {
	withJournal(o)
	o.journalLimits.GroupBytes, o.journalLimits.FileBytes = 256<<10, 256<<10
}

// loseUnsynced returns what is left after a power cut that nothing unsynced survives.
func (f *fixture) loseUnsynced() *memfs.FS {
	f.awaitJournals()
	return f.memory().CutPower(rand.New(rand.NewPCG(0, 0)), 0)
}

// putLarge appends a batch that bypasses the journal.
func (f *fixture) putLarge() { f.put("large", strings.Repeat("v", 2000)) }

func (f *fixture) fillAndFlush(count int) {
	for range count {
		f.fill(1)
		require.NoError(f.t, f.Flush())
	}
}

// holdSyncs blocks the syncs of the files that match, until release is called. entered gets a token for each.
func (f *fixture) holdSyncs(match func(path string) bool) (entered <-chan struct{}, release func()) {
	tokens, gate := make(chan struct{}, 100), make(chan struct{})
	f.memory().SetHook(func(op memfs.Op, path string) error {
		if op == memfs.Sync && match(path) {
			tokens <- struct{}{}
			<-gate
		}
		return nil
	})
	return tokens, func() { f.memory().SetHook(nil); close(gate) }
}

func TestOneSyncCoversTheCreationOrTheEpochsAndAppendsOfManyLogs(t *testing.T) {
	t.Parallel()
	f := newFixture(t, syncing(250), roomyJournal)
	require.NoError(t, f.Flush())
	f.awaitJournals()
	// withOneSync requires that one sync makes all that the step does durable.
	var logs []*Log
	withOneSync := func(step func()) {
		entered, release := f.holdSyncs(func(string) bool { return true })
		f.fill(1)
		f.RequestFlush(func(error) {})
		<-entered
		step()
		var syncs atomic.Int32
		release()
		f.memory().SetHook(func(op memfs.Op, path string) error {
			if op == memfs.Sync || op == memfs.SyncDir {
				syncs.Add(1)
			}
			return nil
		})
		for _, l := range logs {
			require.NoError(t, l.Flush())
			require.Equal(t, l.LogEndOffset(), l.FlushedOffset())
		}
		require.LessOrEqual(t, syncs.Load(), int32(1))
		f.awaitJournals()
	}
	withOneSync(func() {
		for partition := range int32(100) {
			l, err := f.manager.Create(ID{TopicID: [16]byte{2}, Topic: "many", Partition: partition}, f.config)
			require.NoError(t, err)
			require.NoError(t, l.AssignEpochStartOffset(7, 0))
			logs = append(logs, l)
		}
	})
	withOneSync(func() {
		for partition, l := range logs {
			for range 5 {
				_, err := l.Append(f.keyed("key", fmt.Sprint(partition)), 7)
				require.NoError(t, err)
			}
			require.NoError(t, l.AssignEpochStartOffset(8, 5))
			require.Zero(t, l.FlushedOffset())
		}
	})

	// Recovery takes no checkpoint either, so it is as quick for many logs as for few.
	f.options.FS = f.loseUnsynced()
	f.memory().SetHook(func(op memfs.Op, path string) error {
		require.False(t, op == memfs.Sync && !inJournal(path), path)
		return nil
	})
	manager, err := Open(f.options)
	require.NoError(t, err)
	require.Len(t, manager.Logs(), 101)
	for _, l := range manager.Logs()[:100] {
		batches, err := fetchFrom(l, 0)
		require.NoError(t, err)
		require.Len(t, batches, 5)
		require.Equal(t, record{4, epochMs, 7, "key", fmt.Sprint(l.ID().Partition)}, recordsOf(t, 4, batches...)[0])
		require.EqualValues(t, 8, l.LatestEpoch())
		require.True(t, l.FlushedAllAcknowledged())
	}
}

func TestALargeBatchIsWrittenOnceAndHoldsLaterOnesBack(t *testing.T) {
	t.Parallel()
	f := newFixture(t, syncing(0), roomyJournal)
	f.fillAndFlush(1)
	f.putLarge()
	f.fill(1)
	f.awaitJournals()
	require.EqualValues(t, 1, f.FlushedOffset(), "the journal alone must not carry the log past the large batch")

	entered, release := f.holdSyncs(func(path string) bool { return !inJournal(path) })
	flushed := make(chan error, 1)
	f.RequestFlush(func(err error) { flushed <- err })
	<-entered
	f.fill(1)
	release()
	require.NoError(t, <-flushed)
	require.EqualValues(t, 4, f.FlushedOffset(), "what was journaled during the sync counts as soon as that is over")
	for _, name := range f.names("/data/" + journalDir) {
		data, err := vfs.ReadFile(f.memory(), filepath.Join("/data", journalDir, name))
		require.NoError(t, err)
		require.NotContains(t, string(data), "vvvv")
	}
	f.openOn(f.loseUnsynced())
	require.Len(t, f.batches(), 4)
}

func TestATruncationOvertakesTheJournal(t *testing.T) {
	t.Parallel()
	f := newFixture(t, syncing(0), roomyJournal)
	f.fillAndFlush(2)
	f.awaitJournals()
	entered, release := f.holdSyncs(inJournal)
	f.fill(3)
	f.RequestFlush(func(error) {})
	<-entered
	f.fill(3)
	require.NoError(t, f.TruncateTo(1))
	release()
	f.awaitJournals()
	require.EqualValues(t, 1, f.FlushedOffset())
	f.put("new", "value")
	require.NoError(t, f.Flush())
	want := f.contents()
	f.openOn(f.loseUnsynced())
	require.Equal(t, want, f.contents())
}

func TestAPowerCutDuringDeletionNeverMixesALogWithItsSuccessor(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		w := &workload{fixture: newFixture(t, syncing(300), withJournal), random: rand.New(rand.NewPCG(seed, 0))}
		w.fillAndFlush(3)
		if seed%2 == 0 {
			require.NoError(t, w.checkpoint())
			w.fillAndFlush(1)
		}
		old := w.contents()
		requireEither := func(images []*memfs.FS, allowed ...[]string) {
			for _, image := range images {
				options := w.options
				options.FS = image
				manager, err := Open(options)
				require.NoError(t, err)
				var got []string
				for _, l := range manager.Logs() {
					got = (&fixture{Log: l, t: t}).contents()
				}
				require.True(t, slices.ContainsFunc(allowed, func(want []string) bool { return slices.Equal(want, got) }), "seed %d: %v", seed, got)
			}
		}
		remove := func() { require.NoError(t, w.manager.Delete(w.Log)) }
		if seed%4 > 1 {
			remove = func() { require.NoError(t, w.manager.MarkStray(w.Log)) }
		}
		requireEither(w.cutPowerDuring(w.memory(), func() { remove(); w.awaitJournals() }), old, nil)
		requireEither([]*memfs.FS{w.loseUnsynced()}, nil)
		if seed%4 > 1 {
			image, names := w.loseUnsynced(), w.names("/data")
			stray := names[slices.IndexFunc(names, func(name string) bool { return hasRenamedSuffix(name, straySuffix) })]
			size, err := image.Size(filepath.Join("/data", stray, segment.Name(0, segment.LogSuffix)))
			require.NoError(t, err)
			require.EqualValues(t, 3*filledSize, size, "a stray log keeps what only the journal had")
		}

		requireEither(w.cutPowerDuring(w.memory(), func() {
			var err error
			w.Log, err = w.manager.Create(testID, w.config)
			require.NoError(t, err)
			w.put("second", "life")
			require.NoError(t, w.Flush())
			w.awaitJournals()
		}), nil, []string{"0:second=life"})
		requireEither([]*memfs.FS{w.loseUnsynced()}, []string{"0:second=life"})
	}
}

// After a failed sync the lost pages can still be read. A restart must not take that for their being on the disk.
func TestARestartAfterAFailedSyncLeavesNoHole(t *testing.T) {
	t.Parallel()
	for name, setUp := range map[string]func() *fixture{
		"unsynced topic":  func() *fixture { return newFixture(t, plain(2500)) },
		"without journal": func() *fixture { return newFixture(t, syncing(2500)) },
		"with journal":    func() *fixture { return newFixture(t, syncing(2500), withJournal) },
	} {
		for victim := int32(1); ; victim++ {
			f := setUp()
			f.fillAndFlush(1)
			f.awaitJournals()
			var syncs atomic.Int32
			f.memory().SetHook(func(op memfs.Op, _ string) error {
				if op == memfs.Sync && syncs.Add(1) == victim {
					return syscall.EIO
				}
				return nil
			})
			for i := range 12 {
				_, _ = f.Append(f.keyed("key", strings.Repeat("v", 1+i%3/2*2000)), 0)
				if _ = f.Flush(); i%5 == 4 {
					_ = f.checkpoint()
				}
			}
			f.awaitJournals()
			if syncs.Load() < victim {
				require.Greater(t, victim, int32(10))
				break
			}
			acknowledged, restarted := f.FlushedOffset(), f.memory().Kill()
			_ = f.manager.Close(0)
			f.openOn(restarted)
			require.GreaterOrEqual(t, f.LogEndOffset(), acknowledged)
			f.fillAndFlush(1)
			want := f.contents()
			if victim%2 == 0 {
				f.stop()
			}
			f.openOn(f.loseUnsynced())
			f.requireIntact(f.batches())
			require.Equal(t, want, f.contents(), "%s, sync %d", name, victim)
		}
	}
}

func TestAFailedJournalAcknowledgesNothingMore(t *testing.T) {
	t.Parallel()
	f := newFixture(t, syncing(0), roomyJournal)
	f.fillAndFlush(2)
	f.awaitJournals()
	var failed atomic.Bool
	f.memory().SetHook(func(op memfs.Op, path string) error {
		if op == memfs.Sync && inJournal(path) && !failed.Swap(true) {
			return syscall.EIO
		}
		return nil
	})
	f.fill(1)
	require.ErrorIs(t, f.Flush(), kerr.KafkaStorageError)
	require.ErrorIs(t, f.Flush(), kerr.KafkaStorageError)
	require.EqualValues(t, 2, f.FlushedOffset())
	require.Error(t, f.manager.Close(1))
	require.EqualValues(t, 1, f.failures.Load())
	require.Zero(t, f.memory().OpenFiles())
}

func TestCorruptionOfTheJournalIsNotTakenForATornWrite(t *testing.T) {
	t.Parallel()
	f := newFixture(t, syncing(0), roomyJournal)
	f.fillAndFlush(4)
	for range 2 { // An idle journal confirms its last group.
		f.LogDir().journal.current.Load().Tick()
		f.awaitJournals()
	}
	want, intact := f.contents(), f.loseUnsynced()
	noticed := 0
	for _, name := range f.names("/data/" + journalDir) {
		path := filepath.Join("/data", journalDir, name)
		damages := map[string]func(){"removed": func() { f.remove(path) }, "cut": func() { f.edit(path, func(data []byte) []byte { return data[:len(data)/64] }) }}
		for position := 4; position < 6*vfs.BlockSize; position += vfs.BlockSize / 64 {
			if size, _ := intact.Size(path); position%vfs.BlockSize < 200 && int64(position) < size {
				damages[fmt.Sprint("byte ", position)] = func() { f.flip(path, position) }
			}
		}
		for damage, apply := range damages {
			f.options.FS = intact.Kill()
			apply()
			manager, err := Open(f.options)
			require.NoError(t, err)
			if logs := manager.Logs(); len(logs) == 1 && logs[0].FlushedAllAcknowledged() {
				require.Equal(t, want, (&fixture{Log: logs[0], t: t}).contents(), "%s: %s", name, damage)
			} else {
				noticed++
			}
			require.NoError(t, manager.Close(0))
		}
	}
	require.Greater(t, noticed, 10)
}

func TestALogThatHasLostItsJournalIsNotTrusted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, syncing(0), roomyJournal)
	require.NoError(t, f.checkpoint())
	f.fillAndFlush(2)
	f.options.FS = f.loseUnsynced()
	f.remove("/data/" + journalDir)
	f.openOn(f.memory())
	require.False(t, f.FlushedAllAcknowledged())

	// After a clean stop the journal holds nothing, and a new one takes its place.
	f.fillAndFlush(2)
	require.NoError(t, f.manager.Start())
	require.NoError(t, f.manager.Close(1))
	f.remove("/data/" + journalDir)
	f.openOn(f.memory())
	require.True(t, f.FlushedAllAcknowledged())
	f.start(t)
	f.fillAndFlush(2)
	f.openOn(f.loseUnsynced())
	require.True(t, f.FlushedAllAcknowledged())
	require.Len(t, f.batches(), 4)
}

func TestALogThatWasAwayDuringRecoveryIsMarkedAsCorrupt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, syncing(0), withJournal)
	require.NoError(t, f.checkpoint())
	f.fillAndFlush(2)
	f.options.FS = f.loseUnsynced()
	require.NoError(t, f.memory().Rename(f.Dir(), "/data/aside"))
	manager, err := Open(f.options)
	require.NoError(t, err)
	require.NoError(t, manager.Close(0))
	require.NoError(t, f.memory().Rename("/data/aside", f.Dir()))
	f.openOn(f.memory())
	f.requireCorruptFrom(0)
}

func TestFlushedBatchesThatBypassedTheJournalAreNeverCutOff(t *testing.T) {
	t.Parallel()
	for _, segmentBytes := range []int64{0, 4500} {
		f := newFixture(t, syncing(segmentBytes), roomyJournal)
		for range 5 {
			f.putLarge()
			require.NoError(t, f.Flush())
		}
		size, path, intact := int(f.Size()/5), f.file(0, segment.LogSuffix), f.loseUnsynced()
		for name, damage := range map[string]func(){
			"a flipped bit":             func() { f.flip(path, size+100) },
			"a cut between two batches": func() { f.edit(path, func(data []byte) []byte { return data[:size] }) },
		} {
			f.options.FS = intact.Kill()
			damage()
			for range 2 {
				f.openOn(f.memory())
				f.requireCorruptFrom(1)
				require.EqualValues(t, 5, f.LogEndOffset(), name)
				require.False(t, f.FlushedAllAcknowledged(), name)
				_, err := fetchFrom(f.Log, 1)
				require.ErrorIs(t, err, kerr.CorruptMessage, name)
				f.stop()
			}
		}
	}
}

func TestTheJournalIsReusedUnderConcurrentLogsAndShrinksWhenIdle(t *testing.T) {
	t.Parallel()
	const logCount, appends = 8, 200
	f := newFixture(t, syncing(20_000), withJournal)
	journalBytes := func() (total int64) {
		for _, name := range f.names("/data/" + journalDir) {
			size, _ := f.memory().Size(filepath.Join("/data", journalDir, name))
			total += size
		}
		return total
	}
	var writers sync.WaitGroup
	errs := make([]error, logCount)
	for partition := range logCount {
		l, err := f.manager.Create(ID{TopicID: [16]byte{2}, Topic: "many", Partition: int32(partition)}, f.config)
		require.NoError(t, err)
		writers.Go(func() {
			for i := 0; i < appends && errs[partition] == nil; i++ {
				f.clock.Add(1)
				if _, errs[partition] = l.Append(f.keyed("key", strings.Repeat("v", 1+i*i%1600)), 0); i%3 == 1 {
					errs[partition] = cmp.Or(errs[partition], l.Flush())
				}
			}
		})
	}
	writers.Wait()
	require.NoError(t, errors.Join(errs...))
	options := f.options
	options.FS = f.loseUnsynced()
	require.Less(t, journalBytes(), int64(300<<10), "over a megabyte has passed through it")
	manager, err := Open(options)
	require.NoError(t, err)
	for _, l := range manager.Logs()[:logCount] {
		batches, err := fetchFrom(l, 0)
		require.NoError(t, err)
		require.Len(t, batches, appends)
		require.True(t, l.FlushedAllAcknowledged())
	}

	for _, l := range f.manager.Logs() {
		require.NoError(t, l.checkpoint())
	}
	f.clock.Add(time.Hour.Milliseconds())
	f.LogDir().journal.current.Load().Tick()
	f.awaitJournals()
	require.LessOrEqual(t, journalBytes(), int64(3*32<<10+2*vfs.BlockSize))
	f.stop()
	require.Zero(t, f.memory().OpenFiles())
}

func TestNoJournalIsMadeBeforeItIsEnabled(t *testing.T) {
	t.Parallel()
	f := newFixture(t, syncing(0))
	f.fillAndFlush(2)
	require.NotContains(t, f.names("/data"), journalDir)
	saved, err := f.local.files.readCheckpoint()
	require.NoError(t, err)
	require.Nil(t, saved.Journal)

	f.manager.EnableJournal()
	f.fillAndFlush(2)
	require.NotNil(t, f.local.stream.Load())
	f.openOn(f.loseUnsynced())
	require.Len(t, f.batches(), 4)
}

func TestAnUnsyncedLogOutlivesAPowerCutRightAfterItsCreation(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(250), withJournal)
	require.NoError(t, f.AssignEpochStartOffset(3, 0))
	created := make(chan error, 1)
	f.WhenCreated(func(err error) { created <- err })
	require.NoError(t, <-created)
	for seed := range uint64(20) {
		f.fill(3)
		f.openOn(f.memory().CutPower(rand.New(rand.NewPCG(seed, 0)), float64(seed%3)/3))
		f.requireIntact(f.batches())
		require.False(t, f.FlushedAllAcknowledged())
		require.EqualValues(t, 3, f.LatestEpoch())
	}

	var err error
	f.Log, err = f.manager.Create(ID{TopicID: [16]byte{2}, Topic: "brief"}, f.config)
	require.NoError(t, err)
	require.NoError(t, f.manager.Delete(f.Log))
	f.openOn(f.loseUnsynced())
	require.Equal(t, testID, f.ID())
}
