package harness

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newTestDisk(t *testing.T, dir string, opts DiskOptions) *Disk {
	t.Helper()
	d, err := NewDisk(dir, opts)
	if errors.Is(err, ErrNoLoopDevices) {
		t.Skip(err)
	}
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, d.Close())
		assert.False(t, isMounted(t, dir))
	})
	return d
}

func isMounted(t *testing.T, dir string) bool {
	t.Helper()
	mounts, err := os.ReadFile("/proc/self/mounts")
	require.NoError(t, err)
	return strings.Contains(string(mounts), " "+dir+" ")
}

func writeSynced(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Sync(), file.Close())
}

func TestFailedDiskKeepsOnlyWhatWasSynced(t *testing.T) {
	for name, opts := range map[string]DiskOptions{"in memory": {}, "in a file": {ImageDir: t.TempDir()}} {
		t.Run(name, func(t *testing.T) {
			d := newTestDisk(t, t.TempDir(), opts)
			path := filepath.Join(d.Dir, "file")
			require.NoError(t, writeSynced(path, []byte("synced")))
			file, err := os.OpenFile(path, os.O_WRONLY, 0)
			require.NoError(t, err)
			_, err = file.WriteString("overwritten and extended")
			require.NoError(t, errors.Join(err, file.Close()))

			require.NoError(t, d.Fail())
			require.ErrorIs(t, writeSynced(path, []byte("late")), syscall.EIO)
			require.NoError(t, d.Remount())
			kept, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.Equal(t, "synced", string(kept))
		})
	}
}

func TestFailedWritesStayInThePageCacheUntilTheDiskIsRemounted(t *testing.T) {
	d := newTestDisk(t, t.TempDir(), DiskOptions{Bytes: 64 << 20})
	path, kept, refused := filepath.Join(d.Dir, "file"), bytes.Repeat([]byte("k"), blockBytes), bytes.Repeat([]byte("r"), blockBytes)
	require.NoError(t, writeSynced(path, kept))
	repair, err := d.FailWrites(path)
	require.NoError(t, err)
	require.Error(t, writeSynced(path, refused))
	require.NoError(t, writeSynced(filepath.Join(d.Dir, "other"), kept))
	require.NoError(t, repair())
	require.NoError(t, writeSynced(path, kept))

	cached, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, slices.Concat(kept, refused, kept), cached)
	require.NoError(t, d.Remount())
	stored, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, slices.Concat(kept, make([]byte, blockBytes), kept), stored)
}

func TestDiskRunsOutOfSpaceAndInodes(t *testing.T) {
	d := newTestDisk(t, t.TempDir(), DiskOptions{Bytes: 32 << 20, Inodes: 64})
	path := filepath.Join(d.Dir, "file")
	require.NoError(t, d.Fill(2<<20))
	require.NoError(t, writeSynced(path, make([]byte, 1<<20)))
	require.NoError(t, d.Fill(0))
	require.ErrorIs(t, writeSynced(path, make([]byte, 64<<10)), syscall.ENOSPC)
	require.NoError(t, d.Free())
	require.NoError(t, writeSynced(path, make([]byte, 4<<20)))

	var err error
	for i := 0; i < 64 && err == nil; i++ {
		err = os.WriteFile(fmt.Sprint(path, i), nil, 0o644)
	}
	require.ErrorIs(t, err, syscall.ENOSPC)
}

func TestUnmountedDiskRefusesFaults(t *testing.T) {
	d := newTestDisk(t, t.TempDir(), DiskOptions{})
	require.NoError(t, d.Unmount())
	assert.NoDirExists(t, filepath.Join(d.Dir, "lost+found"))
	require.ErrorContains(t, d.withRoot(func(int) error { return nil }), "is not mounted")

	require.NoError(t, d.Mount())
	mountPoint := d.Dir
	d.Dir = t.TempDir()
	require.ErrorContains(t, d.withRoot(func(int) error { return nil }), "is not on /dev/loop")
	d.Dir = mountPoint
}

func TestKilledProcessLeavesNoFrozenDisk(t *testing.T) {
	const dirVariable = "TEST_FROZEN_DISK"
	if dir := os.Getenv(dirVariable); dir != "" {
		d := newTestDisk(t, dir, DiskOptions{})
		require.NoError(t, d.Freeze())
		fmt.Println("frozen")
		time.Sleep(stopTimeout)
		return
	}
	newTestDisk(t, t.TempDir(), DiskOptions{}) // skips the test where the child would
	dir := t.TempDir()
	child := Command(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(child.Env, dirVariable+"="+dir)
	output, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	line, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "frozen\n", line)
	root, err := os.OpenRoot(dir)
	require.NoError(t, err)
	defer root.Close()

	require.NoError(t, child.Process.Kill())
	require.Error(t, child.Wait())
	require.NoError(t, root.Mkdir("thawed", 0o755))
	require.Eventually(t, func() bool { return !isMounted(t, dir) }, stopTimeout, 10*time.Millisecond)
}
