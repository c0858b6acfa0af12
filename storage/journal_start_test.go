package storage

import (
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// A broker opens its directories again without the one that has failed.
func TestAnOpenThatFailsForOneDirectoryKeepsTheJournalOfAnother(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, syncing(0), roomyJournal, func(o *Options) { o.Dirs = []string{"/data", "/other"} })
		f.fillAndFlush(3)
		another := func(topic, dir string) *fixture {
			l, err := f.manager.Create(ID{TopicID: [16]byte{topic[0]}, Topic: topic}, f.config)
			require.NoError(t, err)
			require.Equal(t, dir, l.LogDir().Path())
			created := &fixture{Log: l, t: t, clock: f.clock}
			created.fillAndFlush(1)
			return created
		}
		unreadable, torn := another("unreadable", "/other"), another("torn", "/data")
		require.NoError(t, unreadable.checkpoint())
		unreadable.fillAndFlush(1)
		want := f.contents()
		f.awaitJournals()
		f.options.FS = f.memory().Kill()
		// Cutting this off takes a checkpoint, which gives the journal something to write at once.
		f.edit(torn.file(0, segment.LogSuffix), func(data []byte) []byte { return append(data, "torn"...) })
		f.memory().SetHook(func(op memfs.Op, path string) error {
			if op == memfs.Open && path == unreadable.path(stateFile) {
				return syscall.EACCES
			}
			if strings.HasSuffix(path, ".held.tmp") && op == memfs.Write { // Its entries cannot be set aside either.
				return syscall.ENOSPC
			}
			if op == memfs.Sync && strings.HasPrefix(path, "/data/"+journalDir+"/manifest") {
				time.Sleep(time.Second)
			}
			return nil
		})
		_, err := Open(f.options)
		require.ErrorIs(t, err, syscall.EACCES)
		time.Sleep(time.Minute)
		leftOpen := f.memory().OpenFiles()

		f.options.FS, f.options.Dirs = f.memory().CutPower(rand.New(rand.NewPCG(0, 0)), 0), []string{"/data"}
		manager, err := Open(f.options)
		require.NoError(t, err)
		require.Len(t, manager.Logs(), 2)
		require.Equal(t, want, (&fixture{Log: manager.Logs()[0], t: t}).contents())
		require.NoError(t, manager.Close(0))
		require.Zero(t, leftOpen)
	})
}

func TestALogThatIsJoiningTheJournalDoesNotCountAsCreatedYet(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, syncing(0))
		f.manager.EnableJournal()
		entered, release := f.holdSyncs(func(path string) bool { return !inJournal(path) })
		f.RequestFlush(nil)
		<-entered
		created := make(chan error, 1)
		f.WhenCreated(func(err error) { created <- err })
		synctest.Wait()
		early := len(created)
		release()
		require.NoError(t, <-created)
		require.Zero(t, early)
		f.openOn(f.loseUnsynced())
	})
}

func TestNoPowerCutCorruptsALogThatIsOlderThanTheJournal(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(1<<20))
	f.fill(20)
	var began atomic.Bool
	late := &fixture{t: t, clock: f.clock}
	f.memory().SetHook(func(_ memfs.Op, path string) (err error) {
		if inJournal(path) && !began.Swap(true) {
			late.Log, err = f.manager.Create(ID{TopicID: [16]byte{9}, Topic: "late"}, f.config)
		}
		return err
	})
	f.manager.EnableJournal()
	f.fill(200)
	late.fill(200)
	files, random := f.memory(), rand.New(rand.NewPCG(1, 1))
	for range 30 {
		manager, err := Open(optionsFor(files.CutPower(random, 0.7), "/data"))
		require.NoError(t, err)
		require.Len(t, manager.Logs(), 2)
		for _, l := range manager.Logs() {
			_, corrupt := l.FirstCorruptOffset()
			require.False(t, corrupt)
		}
		require.NoError(t, manager.Close(0))
	}
}

func TestTheRemovalOfAJournalIsNamed(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		core, logged := observer.New(zap.ErrorLevel)
		f := newFixture(t, syncing(0), withJournal, func(o *Options) { o.Logger = zap.New(core) })
		f.start(t)
		require.NoError(t, f.checkpoint())
		f.fillAndFlush(1)
		time.Sleep(3 * journalTickInterval)
		require.NoError(t, f.LogDir().Failure())
		f.remove("/data/" + journalDir)
		time.Sleep(journalTickInterval)
		synctest.Wait()
		require.ErrorContains(t, f.Flush(), "the journal /data/__journal has been removed")

		restarted := f.memory().Kill()
		found, err := FindOfflineLogs(restarted, "/data")
		require.NoError(t, err)
		findings, err := found[0].Read(0, func(batch.Batch) error { return nil })
		require.NoError(t, err)
		require.Contains(t, strings.Join(findings.Notes, "\n"), "journal is missing")
		f.openOn(restarted)
		require.False(t, f.FlushedAllAcknowledged())
		require.Equal(t, 1, logged.FilterMessageSnippet("is missing, and no clean stop is known").Len())
	})
}

func TestALogThatCrashedWhileLeavingTheJournalStaysDeleted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, syncing(0), roomyJournal)
	f.fillAndFlush(2)
	entered, release := f.holdSyncs(inJournal)
	require.NoError(t, f.Configure(plain(0)))
	<-entered
	crashed := f.memory().CutPower(rand.New(rand.NewPCG(0, 0)), 0)
	release()

	f.options.FS = crashed
	manager, err := Open(f.options)
	require.NoError(t, err)
	t.Cleanup(func() { _ = manager.Close(0) })
	require.EqualValues(t, f.LogEndOffset(), manager.Logs()[0].LogEndOffset())
	require.NoError(t, manager.Delete(manager.Logs()...))
	require.Nil(t, f.requireRecovered(t, crashed.CutPower(rand.New(rand.NewPCG(0, 0)), 0)))
}
