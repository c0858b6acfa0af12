package logdirs

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/testutil/golden"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/storage"
)

// started returns a machine on which a broker has run with log.dirs=/a,/b.
func started(t *testing.T) *machine {
	m := newMachine(t)
	m.finds("ab", "/a (store) /b")
	return m
}

func (m *machine) fail(dir string, err error, ops ...memfs.Op) {
	m.SetHook(func(op memfs.Op, path string) error {
		for _, failing := range ops {
			if op == failing && strings.HasPrefix(path, dir+"/") {
				return err
			}
		}
		return nil
	})
}

func TestABareMountPointIsMissingAndIsLeftEmpty(t *testing.T) {
	m := started(t)
	m.unmount("/b")
	for range 2 {
		require.Equal(t, "its file system is not mounted at /b", reasonOf(m.finds("ab", "/a (store) /b (missing)")))
		m.requireEmpty("/b")
	}
	m.mount("b", "/b")
	m.finds("ab", "/a (store) /b (returned)")
	m.finds("ab", "/a (store) /b")
}

func TestADirectoryWithNothingButLogsIsNotCalledEmpty(t *testing.T) {
	m := started(t)
	m.empty("/b")
	m.put("/b/orders-0/log.state", "")
	require.Contains(t, reasonOf(m.finds("ab", "/a (store) /b (missing)")), "it has logs, but")
}

func TestADirectoryThatADiskHidesIsMissingForThatReason(t *testing.T) {
	m := newMachine(t)
	m.unmount("/b")
	m.start("ab")
	m.empty("/b")
	m.mount("b", "/b")
	require.Equal(t, "a file system has been mounted over it at /b", reasonOf(m.finds("ab", "/a (store) /b (missing)")))
}

func TestFilesUnderABareMountPointAreNotTakenForItsDisk(t *testing.T) {
	m := started(t)
	m.unmount("/b")
	m.enrol(m.options("ab").Node) // A release without IDs leaves these when it starts without the disk.
	require.Equal(t, "its file system is not mounted at /b", reasonOf(m.finds("ab", "/a (store) /b (missing)")))
}

func TestADirectoryThatReturnsIsNotCountedOnWithoutOneThatHasStoodInForIt(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(m *machine, running *Layout)
		want      string
	}{
		"both went at once": {func(m *machine, _ *Layout) {
			m.unmount("/b")
			m.unmount("/c")
			m.start("abc")
		}, "/a (store) /b (returned) /c (missing)"},
		"the other is missing": {func(m *machine, _ *Layout) {
			m.unmount("/b")
			m.start("abc")
			m.unmount("/c")
		}, "/a (store) /b (returned) (older) /c (missing)"},
		"the other is replaced": {func(m *machine, running *Layout) {
			require.NoError(m.t, running.RecordFailure("/b"))
			m.unmount("/b")
			m.unmount("/c")
			m.mount("new", "/c")
		}, "/a (store) /b (returned) (older) /c"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.mount("c", "/c")
			c.meanwhile(m, m.start("abc"))
			m.mount("b", "/b")
			require.Equal(t, c.want, show(m.open("abc"))) // This start ends before the controller has been told.
			l := m.start("abc")
			require.Equal(t, strings.Contains(c.want, "(older)"), l.MayBeSuperseded("/b"))
			require.False(t, l.MayBeSuperseded("/a"))
			require.False(t, m.start("abc").MayBeSuperseded("/b"))
		})
	}
}

func TestADirectoryThatReturnsIsNotCountedOnIfItsStandInCannotBeOpened(t *testing.T) {
	m := newMachine(t)
	m.mount("c", "/c")
	m.start("abc")
	m.unmount("/b")
	m.start("abc")
	m.mount("b", "/b")
	l, err := Find(m.options("abc"))
	require.NoError(t, err)
	require.NoError(t, l.Exclude(&storage.DirError{Path: "/c", Err: syscall.EIO}))
	require.Equal(t, "/a (store) /b (returned) (older) /c (failed)", show(l))
	require.True(t, l.MayBeSuperseded("/b"))
}

func TestDirectoriesAreKnownWhereverTheyAre(t *testing.T) {
	m := started(t)
	b := idOf(m.finds("ba", "/b /a (store)"), "/b")
	m.finds("cba", "/c /b /a (store)")

	m.unmount("/a")
	m.unmount("/b")
	m.mount("a", "/b")
	m.mount("b", "/a")
	require.Equal(t, b, idOf(m.finds("abc", "/a /b (store) /c"), "/a"), "swapped")

	m.unmount("/a")
	m.mount("b", "/d")
	require.Equal(t, b, idOf(m.finds("dbc", "/d /b (store) /c"), "/d"), "mounted at another path")

	require.NoError(t, m.Remove("/b/"+storeName))
	m.finds("dbc", "/d /b (store) /c")
	require.NoError(t, m.Remove("/b/"+storeName))
	m.put("/c/"+storeName+"/raft.db", "")
	m.finds("dbc", "/d /b /c (store)")
}

func TestADiskInTheMountPointOfAMissingOneLeavesItsOwnEmpty(t *testing.T) {
	m := started(t)
	m.unmount("/a")
	m.unmount("/b")
	m.mount("a", "/b")
	for range 2 {
		m.finds("ab", "/b (store) /a (missing)")
		m.requireEmpty("/a")
	}
	m.mount("b", "/a")
	m.finds("ab", "/a (returned) /b (store)")
}

func TestTheBrokerDoesNotStartWithoutItsStore(t *testing.T) {
	m := started(t)
	m.refuses("b", "/a holds this broker's metadata store", "log.dirs no longer names it")
	m.unmount("/a")
	for _, dirs := range []string{"ab", "ba", "cba"} {
		m.refuses(dirs, "/a holds this broker's metadata store", "not mounted at /a", "'ikada log forget-dir /a --data-dir /b'")
	}
	require.NoError(t, Forget(m.options("b"), "/a"))
	m.finds("ab", "/a (store) /b")
}

func TestAMetadataDirectoryOfItsOwnIsProtectedToo(t *testing.T) {
	m := newMachine(t)
	m.mount("m", "/m")
	m.metadataDir = "/m"
	require.Equal(t, "/m/"+storeName, m.finds("a", "/a").Node().MetadataDir)

	m.unmount("/a")
	m.refuses("a", "/a cannot be used", "No other log directory is left")
	m.mount("a", "/a")
	m.unmount("/m")
	m.refuses("a", "/m holds this broker's metadata store")
	m.metadataDir = ""
	m.refuses("a", "metadata.log.dir no longer names it")

	m.put("/a/"+storeName+"/raft.db", "")
	m.finds("a", "/a (store)")
	m.metadataDir = "/n"
	m.refuses("a", "metadata store is in /a")
}

func TestALogDirectoryIsNotKeptOnlyForItsStoreWhileItHasLogs(t *testing.T) {
	m := started(t)
	m.put("/a/orders-0/log.state", "")
	m.metadataDir = "/a"
	m.refuses("b", "still holds logs such as orders-0")
	require.NoError(t, m.Remove("/a/orders-0"))
	m.finds("b", "/b")
}

func TestOnlyEvidenceMakesABlankDirectoryAReplacement(t *testing.T) {
	const missing, replaced = "/a (store) /b (missing)", "/a (store) /b"
	for name, c := range map[string]struct {
		failed bool
		change func(*machine)
		want   string
	}{
		"a new file system":          {false, func(m *machine) { m.unmount("/b"); m.mount("new", "/b") }, replaced},
		"emptied after a failure":    {true, func(m *machine) { m.empty("/b") }, replaced},
		"emptied":                    {false, func(m *machine) { m.empty("/b") }, missing},
		"unmounted after a failure":  {true, func(m *machine) { m.unmount("/b") }, missing},
		"the mount point is removed": {true, func(m *machine) { m.unmount("/b"); require.NoError(t, m.Remove("/b")) }, missing},
		"a container's volume whose disk the host has not mounted": {true, func(m *machine) {
			m.unmount("/b")
			m.mounts["/b"] = vfs.Mount{Point: "/b", Root: "/mnt/b", FileSystem: "host"}
		}, missing},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			before := m.start("ab")
			if c.failed {
				require.NoError(t, before.RecordFailure("/b"))
			}
			c.change(m)
			require.NotEqual(t, idOf(before, "/b"), idOf(m.finds("ab", c.want), "/b"))
			m.finds("ab", c.want)
		})
	}
}

func TestAFailureIsForgottenOnceTheDirectoryHasWorkedAgain(t *testing.T) {
	m := newMachine(t)
	require.NoError(t, m.start("ab").RecordFailure("/b"))
	m.finds("ab", "/a (store) /b (returned)")
	m.empty("/b")
	m.finds("ab", "/a (store) /b (missing)")
}

func TestADirectoryThatVanishesUnderItsBrokerIsNotWritten(t *testing.T) {
	m := newMachine(t)
	l := m.start("abc")
	m.unmount("/b")
	require.ErrorIs(t, l.CheckPresent("/b"), os.ErrNotExist)
	var failure *storage.DirError
	require.ErrorAs(t, l.RecordFailure("/c"), &failure)
	require.Equal(t, "/b", failure.Path)
	m.requireEmpty("/b")
}

func TestADirectoryThatIsLeftOutIsMissingUntilItIsForgotten(t *testing.T) {
	m := started(t)
	require.Equal(t, "log.dirs no longer names it", reasonOf(m.finds("a", "/a (store) /b (missing)")))
	id := idOf(m.finds("ab", "/a (store) /b (returned)"), "/b")

	forgotten, err := m.start("a").ForgetUnlisted()
	require.NoError(t, err)
	require.Equal(t, []string{id}, forgotten)
	m.finds("a", "/a (store)")
	m.finds("ab", "/a (store) /b (returned) (older)")
}

func TestForget(t *testing.T) {
	m := started(t)
	require.ErrorContains(t, Forget(m.options("ab"), "/b"), "is not missing")
	require.ErrorContains(t, Forget(m.options("ab"), "/c"), "has no directory at /c")
	require.ErrorContains(t, Forget(m.options("c"), "/b"), "none of the data directories holds a broker's data")

	m.unmount("/b")
	require.NoError(t, Forget(m.options("ab"), "/b"))
	m.mount("b", "/b")
	m.finds("ab", "/a (store) /b")
	m.unmount("/b")
	m.finds("ab", "/a (store) /b (missing)") // The directory came back in time, so the request has lapsed.

	require.NoError(t, Forget(m.options("ab"), "/b"))
	m.requireEmpty("/b")
	m.finds("ab", "/a (store) /b")

	m.mount("b", "/b") // This hides the directory that has taken its place.
	m.refuses("ab", "/b holds a directory that this broker has given up")
	require.NoError(t, Forget(m.options("ab"), "/b"))
	m.finds("ab", "/a (store) /b (returned) (older)")
}

func TestAnOlderCopyIsKnownUntilTheControllerHasBeenTold(t *testing.T) {
	for name, spoil := range map[string]func(m *machine, earlier *memfs.FS){
		"restored":   func(m *machine, earlier *memfs.FS) { m.Rewind("/b", earlier) },
		"corrupt ID": func(m *machine, _ *memfs.FS) { m.put("/b/"+idFileName, "corrupt") },
	} {
		t.Run(name, func(t *testing.T) {
			m := started(t)
			earlier := m.Kill()
			id := idOf(m.start("ab"), "/b")
			spoil(m, earlier)
			m.open("ab")
			require.Equal(t, id, idOf(m.finds("ab", "/a (store) /b (older)"), "/b"))
			m.finds("ab", "/a (store) /b")
		})
	}
}

func TestNoPowerCutHidesAnOlderCopy(t *testing.T) {
	m := started(t)
	earlier := m.Kill()
	m.start("ab")
	m.Rewind("/b", earlier)
	random, cuts := rand.New(rand.NewPCG(1, 1)), 0
	m.SetHook(func(memfs.Op, string) error {
		for _, survival := range []float64{0, 0.5, 1} {
			after := *m
			after.FS = m.CutPower(random, survival)
			after.finds("ab", "/a (store) /b (older)")
			cuts++
		}
		return nil
	})
	m.open("ab")
	require.Greater(t, cuts, 50)
}

func TestNoPowerCutHidesThatADirectoryHadBeenGivenUp(t *testing.T) {
	m := started(t)
	m.unmount("/b")
	require.NoError(t, Forget(m.options("ab"), "/b"))
	m.finds("a", "/a (store)")
	m.finds("a", "/a (store)")
	require.NoError(t, m.Remove("/b"))
	m.mount("b", "/b")
	random, cuts := rand.New(rand.NewPCG(1, 1)), 0
	m.SetHook(func(memfs.Op, string) error {
		after := *m
		after.FS = m.CutPower(random, 1)
		require.True(t, after.open("ab").MayBeSuperseded("/b"))
		cuts++
		return nil
	})
	m.open("ab")
	require.Greater(t, cuts, 20)
}

// automounter mounts a disk at /b when that is listed.
type automounter struct{ *machine }

func (a automounter) List(path string) ([]vfs.Entry, error) {
	if path == "/b" {
		a.mounts[path] = vfs.Mount{Point: path, Root: "/", FileSystem: "b"}
	}
	return a.machine.List(path)
}

func TestADirectoryThatIsMountedOnFirstUseCanBeWritten(t *testing.T) {
	m := newMachine(t)
	delete(m.mounts, "/b")
	options := m.options("ab")
	g := NewGuard(automounter{m}, options.Node, zap.NewNop())
	options.Env.FS = g
	l, err := Find(options)
	require.NoError(t, err)
	g.OnFound(l)
	require.NoError(t, g.Mkdir("/b/orders-0"))
}

func TestADirectoryThatReturnsIsNotCountedOnIfItsStandInHasBeenRestored(t *testing.T) {
	for _, later := range []bool{false, true} {
		m := newMachine(t)
		m.mount("c", "/c")
		m.start("abc")
		earlier := m.Kill()
		m.unmount("/b")
		m.start("abc")
		m.Rewind("/c", earlier)
		want := "/a (store) /b (returned) (older) /c (older)"
		if later {
			m.finds("abc", "/a (store) /c (older) /b (missing)")
			want = "/a (store) /b (returned) (older) /c"
		}
		m.mount("b", "/b")
		l := m.finds("abc", want)
		require.True(t, l.MayBeSuperseded("/b"))
		require.False(t, l.MayBeSuperseded("/c"))
		m.finds("abc", "/a (store) /b /c")
	}
}

func TestStrangersAndCopiesAreRefused(t *testing.T) {
	m := started(t)
	m.put("/c/"+idFileName, m.get("/b/"+idFileName))
	m.refuses("abc", "/b and /c have the same directory ID")

	m.start("d")
	m.refuses("abd", "were written by different brokers")

	m.identity.Broker = 2
	m.enrol(m.options("e").Node)
	m.refuses("abe", "/a (broker 1 of cluster k) and /e (broker 2 of cluster k) were written by different brokers")
}

func TestALinkDoesNotMakeASecondDirectory(t *testing.T) {
	dir, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(dir, link))
	node := config.Node{LogDirs: []string{dir + "/data", link + "/data"}, MetadataDir: dir + "/data/" + storeName}
	_, err := Find(Options{Env: env.OS(), Node: node})
	require.ErrorContains(t, err, "are the same directory")
}

func TestAnUnusableDirectoryIsLeftOffline(t *testing.T) {
	m := started(t)
	m.fail("/b", syscall.EIO, memfs.Open)
	require.Contains(t, reasonOf(m.finds("ab", "/a (store) /b (failed)")), "input/output error")
	require.ErrorContains(t, Forget(m.options("ab"), "/b"), "take it out of log.dirs")

	m.fail("/b", syscall.EROFS, memfs.Write)
	l, err := Find(m.options("ab"))
	require.NoError(t, err)
	var failure *storage.DirError
	require.ErrorAs(t, l.Save(), &failure)
	require.NoError(t, l.Exclude(failure))
	require.NoError(t, l.Save())
	require.Equal(t, "/a (store) /b (failed)", show(l))
	require.Error(t, l.Exclude(&storage.DirError{Path: "/a", Err: syscall.EROFS}))

	m.SetHook(nil)
	m.finds("ab", "/a (store) /b (returned)")
	m.put("/c/"+idFileName, "corrupt")
	m.fail("/c", syscall.EIO, memfs.Open)
	m.refuses("abc", "cannot use the data directory /c")
}

type failingStat struct{ vfs.FS }

func (f failingStat) Size(path string) (int64, error) {
	if strings.HasPrefix(path, "/a/"+storeName) {
		return 0, syscall.EIO
	}
	return f.FS.Size(path)
}

func TestAStoreThatCannotBeSeenIsNotTakenForAMissingOne(t *testing.T) {
	options := started(t).options("ab")
	options.Env.FS = failingStat{options.Env.FS}
	_, err := Find(options)
	require.ErrorContains(t, err, "/a holds this broker's metadata store, and cannot be used: input/output error")
}

func TestAFullDirectoryStaysInUse(t *testing.T) {
	m := started(t)
	m.fail("/b", syscall.ENOSPC, memfs.Write)
	m.finds("ab", "/a (store) /b")
	m.fail("/c", syscall.ENOSPC, memfs.Write)
	require.NoError(t, m.open("abc").CheckPresent("/c"))
	m.SetHook(nil)
	m.finds("abc", "/a (store) /b /c")
}

func TestBelowLevel3AMissingDirectoryStopsTheStart(t *testing.T) {
	m := newMachine(t)
	m.identity.Level = 2
	m.enrol(m.options("ab").Node)
	m.finds("ba", "/b /a (store)")
	m.unmount("/b")
	m.refuses("ab", "/b cannot be used", "only from cluster level 3", "'ikada log forget-dir /b --data-dir /a'")
	require.NoError(t, Forget(m.options("ab"), "/b"))
	m.finds("ab", "/a (store) /b")
}

func TestBelowLevel3AFailureOfTheOnlyDirectoryWithDataStopsTheStart(t *testing.T) {
	m := newMachine(t)
	m.identity.Level = 2
	m.start("ab")
	m.unmount("/a")
	m.mount("new", "/a")
	l, err := Find(m.options("ab"))
	require.NoError(t, err)
	require.ErrorContains(t, l.Exclude(&storage.DirError{Path: "/b", Err: syscall.EROFS}), "only from cluster level 3")
}

func TestTheFirstStartAfterAnOlderBinaryMissesItsStore(t *testing.T) {
	m := newMachine(t)
	m.enrol(m.options("ab").Node)
	m.unmount("/a")
	m.refuses("ab", "/a is empty, and the metadata store is in none of the others")
	require.NoError(t, Forget(m.options("b"), "/a"))
	m.finds("ab", "/a (store) /b")
}

func TestANewDirectoryUnderAnUnmountedEntryOfFstabIsRefused(t *testing.T) {
	m := newMachine(t)
	m.put(fstabPath, "# /dev/sdb /b\n/dev/sda / ext4 defaults 0 1\nLABEL=a\t/a/ xfs nofail\n/dev/sdc none swap\n")
	m.unmount("/a")
	m.unmount("/b")
	m.refuses("a", "/etc/fstab lists for /a is not mounted")
	m.mount("a", "/a")
	m.finds("ab", "/a (store) /b")
}

func TestNoPowerCutMakesADirectoryLookMissingOrOlder(t *testing.T) {
	m := started(t)
	m.unmount("/b")
	m.mount("new", "/b")
	random, cuts := rand.New(rand.NewPCG(1, 1)), 0
	m.SetHook(func(memfs.Op, string) error {
		for _, survival := range []float64{0, 0.5, 1} {
			after := *m
			after.FS = m.CutPower(random, survival)
			after.finds("abcd", "/a (store) /b /c /d")
			cuts++
		}
		return nil
	})
	m.open("abcd")
	require.Greater(t, cuts, 100)
}

func TestABrokerWithOneDirectoryWritesItsIDOnce(t *testing.T) {
	m := newMachine(t)
	m.start("a")
	before := m.get("/a/" + idFileName)
	m.start("a")
	require.Equal(t, before, m.get("/a/"+idFileName))
}

func TestTheStoredShapeIsFrozen(t *testing.T) {
	golden.Shapes(t, map[string]any{idFileName: idFile{}})
}
