package integration_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// exposed lists what is below dir and gives the group or others a right.
func exposed(t *testing.T, dir string) (names []string) {
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		// Raft's library sets the modes of snapshots, inside a directory that is private.
		if name == "__cluster_metadata/snapshots" {
			return fs.SkipDir
		} else if err == nil && name != "." && info.Mode()&0o077 != 0 {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func permissions(t *testing.T, path string) fs.FileMode {
	info, err := os.Stat(path)
	require.NoError(t, err)
	return info.Mode().Perm()
}

func TestOnlyTheOwnerCanReadNewData(t *testing.T) {
	t.Parallel()
	c, dir := prepareCluster(t, 1), filepath.Join(t.TempDir(), "data")
	c.settings[1]["log.dirs"] = dir
	c.startAll().createTopic("orders", 2)
	c.write(numbered("orders", 2, 10)...)
	c.stop(1)
	require.Empty(t, exposed(t, dir))
	require.EqualValues(t, 0o700, permissions(t, dir))
}

func TestDataFromAReleaseBecomesPrivateAndOtherFilesStayAsTheyAre(t *testing.T) {
	t.Parallel()
	for _, foreign := range [][]string{nil, {"notes"}} {
		c := prepareSampleBroker(t)
		dir := c.settings[1]["log.dirs"]
		require.NoError(t, os.CopyFS(dir, os.DirFS(sampleDir(2))))
		require.NoError(t, os.CopyFS(filepath.Join(dir, "old-0.0123456789abcdef-stray"), os.DirFS(filepath.Join(dir, "orders-0"))))
		require.NoError(t, os.CopyFS(filepath.Join(dir, "__cluster_metadata.damaged.1"), os.DirFS(filepath.Join(dir, "__cluster_metadata"))))
		for _, name := range foreign {
			require.NoError(t, os.Mkdir(filepath.Join(dir, name), 0o700))
		}
		require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { return os.Chmod(path, 0o755) }))
		c.startAll().requireSampleRecords()
		c.stop(1)
		require.Equal(t, foreign, exposed(t, dir))
		require.Equal(t, foreign != nil, permissions(t, dir) == 0o755)
	}
}
