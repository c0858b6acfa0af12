package vfs_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
)

func TestEnsureDirCompletesTheWorkOfAKilledProcess(t *testing.T) {
	files := memfs.New(memfs.Unlimited)
	var images []*memfs.FS
	files.SetHook(func(memfs.Op, string) error {
		images = append(images, files.Kill())
		return nil
	})
	require.NoError(t, vfs.EnsureDir(files, "/a/b/c"))
	for i, image := range images {
		require.NoError(t, vfs.EnsureDir(image, "/a/b/c"))
		_, err := image.CutPower(rand.New(rand.NewPCG(1, 1)), 0).Size("/a/b/c")
		require.NoError(t, err, "killed before operation %d", i)
	}
}
