package storage

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

func TestAFullDiskOnARealFileSystem(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=16m"); err != nil {
		t.Skipf("mounting a small file system needs root: %v", err)
	}
	t.Cleanup(func() { require.NoError(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	requireAFullDiskIsSurvived(t, func(o *Options) { o.FS, o.Dirs = vfs.OS{}, []string{dir} })
}

func TestPreallocatedSpaceIsGivenBack(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(8<<20), onDisk(t))
	b := f.keyed("key", strings.Repeat("v", 64<<10))
	for range 200 {
		f.add(b)
	}
	f.stop()
	for _, base := range f.bases() {
		var stat syscall.Stat_t
		require.NoError(t, syscall.Stat(f.file(base, segment.LogSuffix), &stat))
		require.Less(t, stat.Blocks*512, stat.Size+64<<10)
	}
}
