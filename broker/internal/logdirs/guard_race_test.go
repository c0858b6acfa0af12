package logdirs

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
)

// lateSizeFS calls afterSize between a look at a file and its answer.
type lateSizeFS struct {
	vfs.FS
	afterSize func()
}

func (f *lateSizeFS) Size(path string) (int64, error) {
	defer f.afterSize()
	return f.FS.Size(path)
}

func TestADirectoryThatGetsItsIDDuringACheckHasNotVanished(t *testing.T) {
	files := &lateSizeFS{FS: memfs.New(memfs.Unlimited)}
	require.NoError(t, files.Mkdir("/data"))
	require.NoError(t, vfs.WriteFile(files.FS, "/data/draft", []byte("id")))
	g := NewGuard(files, config.Node{LogDirs: []string{"/data"}, MetadataDir: "/data/store"}, zap.NewNop())
	files.afterSize = func() {
		files.afterSize = func() {}
		require.NoError(t, g.Rename("/data/draft", "/data/"+idFileName))
	}
	require.NoError(t, g.Mkdir("/data/store"))
}
