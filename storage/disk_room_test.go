package storage

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
)

// smallDisk is a file system that allocates in blocks, like a real one.
func smallDisk(bytes, inodes int64) func(*Options) {
	return func(o *Options) {
		files := memfs.New(bytes)
		files.SetLimits(memfs.Limits{BlockBytes: block, Inodes: inodes})
		o.FS, o.maxOpenFiles = files, 0
	}
}

var smallDisks = map[string]func(*Options){"free space": smallDisk(8<<20, 0), "free inodes": smallDisk(1<<30, 1000)}

// createUntilRefused returns the refusal.
func (f *fixture) createUntilRefused() error {
	for partition := int32(0); ; partition++ {
		if _, err := f.manager.Create(ID{TopicID: [16]byte{2}, Topic: "wide", Partition: partition}, f.config); err != nil {
			return err
		}
	}
}

// requireLogsCanStillBeKept does to every log all that cannot be refused, then restarts and deletes them.
func (f *fixture) requireLogsCanStillBeKept(t *testing.T) {
	for _, l := range f.manager.Logs() {
		require.NoError(t, l.AssignEpochStartOffset(7, l.LogEndOffset()))
		require.NoError(t, l.checkpoint())
		require.NoError(t, l.TruncateTo(max(0, l.LogEndOffset()-1)))
	}
	count := len(f.manager.Logs())
	manager, err := Open(optionsFor(f.memory().Kill(), f.options.Dirs...))
	require.NoError(t, err)
	require.Len(t, manager.Logs(), count)
	require.NoError(t, manager.Start())
	require.NoError(t, manager.Delete(manager.Logs()...))
	require.NoError(t, manager.Close(1))
	f.stop()
	require.Zero(t, f.failures.Load())
}

func TestNewLogsAreRefusedWhileTheOthersStillHaveAllTheyNeed(t *testing.T) {
	t.Parallel()
	for lacking, disk := range smallDisks {
		f := newFixture(t, plain(0), disk)
		err := f.createUntilRefused()
		require.ErrorIs(t, err, kerr.KafkaStorageError)
		require.ErrorContains(t, err, lacking+" for another partition")
		require.Greater(t, len(f.manager.Logs()), 50)
		for _, l := range f.manager.Logs() {
			for range 3 {
				_, err := l.Append(f.keyed("key", strings.Repeat("v", 200)), 0)
				require.NoError(t, err, lacking)
			}
			require.NoError(t, l.checkpoint())
		}
		_, err = f.manager.Create(ID{Topic: "__consumer_offsets"}, Config{UsesReserve: true})
		require.NoError(t, err, lacking)
		f.requireLogsCanStillBeKept(t)
	}
}

func TestNoSettingAndNoProducersTakeALogPastTheReserve(t *testing.T) {
	t.Parallel()
	everyBatchIndexed, everyBatchRolled := plain(0), plain(0)
	everyBatchIndexed.IndexIntervalBytes, everyBatchRolled.SegmentMs = 0, 1
	for name, config := range map[string]Config{"tiny segments": plain(1024), "segment.ms": everyBatchRolled, "index": everyBatchIndexed} {
		for lacking, disk := range map[string]func(*Options){"bytes": smallDisk(2<<20, 0), "inodes": smallDisk(2<<20, 200)} {
			for _, batchesAtOnce := range []int{1, 200} {
				t.Run(fmt.Sprint(name, ",", lacking, ",", batchesAtOnce), func(t *testing.T) {
					f := newFixture(t, config, disk)
					var err error
					for err == nil {
						var data []byte
						for i := range int64(batchesAtOnce) {
							b := produced(f.LogEndOffset()+i, 0, 0, 1)
							b.AssignOffsets(f.LogEndOffset()+i, 0)
							data = append(data, b...)
						}
						f.clock.Add(1)
						err = f.AppendReplicated(data)
					}
					require.ErrorContains(t, err, "nearly full")
					require.NoError(t, f.checkpoint())
					space, err := f.memory().Space("/data")
					require.NoError(t, err)
					require.GreaterOrEqual(t, space.Usable, space.Total/4)
					require.GreaterOrEqual(t, space.FreeInodes, space.Inodes/4)
					f.requireLogsCanStillBeKept(t)
				})
			}
		}
	}
}

func TestALogWithTooManySegmentsRollsRarely(t *testing.T) {
	t.Parallel()
	config := plain(filledSize)
	config.SegmentMs = 1
	f := newFixture(t, config, func(o *Options) { o.maxLogSegments = 5 })
	for range 20 {
		f.fill(1)
		f.clock.Add(1000)
	}
	require.Len(t, f.bases(), 5)
	f.clock.Add(limitedSegmentMs)
	f.fill(2)
	require.Len(t, f.bases(), 6)

	require.NoError(t, f.commitAndDeleteBefore(4))
	f.fill(2)
	require.Equal(t, []int64{4, 20, 22, 23}, f.bases())
	require.EqualValues(t, 3, f.LogDir().rolledSegments.Load())
}

func TestACrowdedDirectoryRefusesNewProducersOnlyWhereThereAreMany(t *testing.T) {
	t.Parallel()
	const limit = 250_000
	f := newFixture(t, plain(0))
	f.LogDir().producers.Store(crowdedProducers)
	for id := range int64(crowdedLimit) {
		require.NoError(t, f.CheckRoomFor(id, limit))
		f.add(produced(id, 0, 0, 1))
	}
	require.ErrorContains(t, f.CheckRoomFor(crowdedLimit, limit), "its log directory 10001000 in all")
	require.NoError(t, f.CheckRoomFor(0, limit))
	require.NoError(t, f.CheckRoomFor(crowdedLimit, 2*limit))
}

func TestALogGivesItsClaimBack(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(filledSize))
	for id := range int64(5) {
		f.add(produced(id, 0, 0, 1))
	}
	require.NoError(t, f.manager.Delete(f.Log))
	m, err := f.LogDir().guard.Measure()
	require.NoError(t, err)
	require.Equal(t, m.Free, m.Left)
	require.Zero(t, f.LogDir().rolledSegments.Load())
}

func TestAFailedCreationLeavesNothingInTheWayOfTheNext(t *testing.T) {
	t.Parallel()
	id := ID{TopicID: [16]byte{2}, Topic: "new"}
	for _, removable := range []bool{true, false} {
		for victim := 1; ; victim++ {
			f, seen := newFixture(t, plain(0)), 0
			f.memory().SetHook(func(op memfs.Op, _ string) error {
				if seen++; seen >= victim && (op != memfs.Remove || !removable) {
					return syscall.EDQUOT
				}
				return nil
			})
			if _, err := f.manager.Create(id, f.config); err == nil {
				require.Greater(t, victim, 5)
				break
			}
			f.memory().SetHook(nil)
			l, err := f.manager.Create(id, f.config)
			require.NoError(t, err)
			require.Equal(t, "/data/new-0", l.Dir())
			_, err = l.Append(f.keyed("a", "b"), 0)
			require.NoError(t, err)
			require.Zero(t, f.failures.Load())
		}
	}
}

func TestALogThatOneDirectoryRefusesGoesToAnother(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(0), func(o *Options) { o.Dirs = []string{"/a", "/b"} })
	f.memory().SetHook(func(op memfs.Op, path string) error {
		if op == memfs.Mkdir && strings.HasPrefix(path, "/b") {
			return syscall.EMLINK
		}
		return nil
	})
	_, err := f.manager.Create(ID{Topic: "new"}, f.config)
	require.ErrorIs(t, err, syscall.EMLINK)
	l, err := f.manager.Create(ID{Topic: "new"}, f.config)
	require.NoError(t, err)
	require.Equal(t, "/a/new-0", l.Dir())
}

func TestTopicsThatDifferOnlyInCaseWorkOnAFileSystemThatIgnoresIt(t *testing.T) {
	t.Parallel()
	for seed := range uint64(20) {
		random, files := rand.New(rand.NewPCG(seed, 0)), memfs.New(1<<40)
		files.SetLimits(memfs.Limits{IgnoreCase: true})
		open := func() *LogManager {
			manager := openStartedOn(t, files)
			if seed%2 == 0 {
				manager.EnableJournal()
			}
			return manager
		}
		manager, stored := open(), map[string]ID{}
		for step := range byte(25) {
			topic := []string{"orders", "Orders", "ORDERS"}[random.IntN(3)]
			if _, exists := stored[topic]; !exists {
				stored[topic] = ID{TopicID: [16]byte{1, step}, Topic: topic}
				l, err := manager.Create(stored[topic], syncing(0))
				require.NoError(t, err)
				_, err = l.Append(produced(1, 0, 0, 1), 0)
				require.NoError(t, errors.Join(err, l.Flush()))
			} else if random.IntN(2) == 0 {
				for _, l := range manager.Logs() {
					if l.ID() == stored[topic] {
						require.NoError(t, manager.Delete(l))
					}
				}
				delete(stored, topic)
			} else {
				files = files.CutPower(random, 0.5)
				require.NoError(t, manager.Close(0))
				manager = open()
			}
			require.Len(t, manager.Logs(), len(stored))
			for _, l := range manager.Logs() {
				require.Equal(t, stored[l.ID().Topic], l.ID())
				require.EqualValues(t, 1, l.LogEndOffset())
			}
		}
	}
}

func openStartedOn(t *testing.T, files vfs.FS) *LogManager {
	manager, err := Open(optionsFor(files, "/data"))
	require.NoError(t, err)
	require.NoError(t, manager.Start())
	t.Cleanup(func() { require.NoError(t, manager.Close(0)) })
	return manager
}

func TestANameThatBarelyFitsCanBeDeleted(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		files := memfs.New(1 << 40)
		files.SetLimits(memfs.Limits{NameBytes: 143})
		manager := openStartedOn(t, files)
		_, err := manager.Create(ID{Topic: strings.Repeat("n", 142)}, plain(0))
		require.ErrorIs(t, err, syscall.ENAMETOOLONG)
		l := createWithRecord(t, manager, ID{TopicID: [16]byte{1}, Topic: strings.Repeat("n", 141)})
		require.NoError(t, manager.Delete(l))
		time.Sleep(time.Second)
		_, err = files.Size(l.Dir())
		require.Error(t, err)
	})
}
