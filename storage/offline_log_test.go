package storage

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

func inspect(t require.TestingT, dir string, from int64) (found Findings, batches []batch.Batch) {
	files := func() map[string]string {
		all := map[string]string{}
		require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			data, _ := os.ReadFile(path)
			all[path] = string(data)
			return err
		}))
		return all
	}
	before := files()
	found, err := OfflineLog{Dir: dir, files: vfs.OS{}}.Read(from, func(b batch.Batch) error {
		batches = append(batches, append(batch.Batch(nil), b...))
		return nil
	})
	require.NoError(t, err)
	require.Equal(t, before, files())
	return found, batches
}

func (f *fixture) copyOut(files vfs.FS, to string) {
	entries, err := files.List(f.Dir())
	require.NoError(f.t, err)
	for _, entry := range entries {
		data, err := vfs.ReadFile(files, f.path(entry.Name))
		require.NoError(f.t, err)
		require.NoError(f.t, os.WriteFile(filepath.Join(to, entry.Name), data, 0o444))
	}
}

func TestWhatACrashLeavesIsReadAsABrokerWouldAndIsNotCorrupt(outer *testing.T) {
	outer.Parallel()
	rapid.Check(outer, func(t *rapid.T) {
		w := newWorkload(t, rapid.Uint64().Draw(t, "seed"), rapid.SampledFrom(segmentSizes).Draw(t, "segment.bytes"), rapid.Bool().Draw(t, "compact"), false)
		names := rapid.SampledFrom([]string{"append some", "append some", "flush", "checkpoint", "new epoch", "truncate", "delete before", "retain", "compact"})
		for _, name := range rapid.SliceOfN(names, 0, 20).Draw(t, "steps") {
			w.steps()[name]()
		}
		images := w.cutPowerDuring(w.memory(), w.steps()[names.Draw(t, "interrupted")])
		w.flush()
		images = append(images, w.memory().Kill())
		chosen := rapid.IntRange(0, len(images)-1).Draw(t, "image")
		image, dir := images[chosen], outer.TempDir()
		w.copyOut(image, dir)
		found, batches := inspect(t, dir, 0)
		require.Empty(t, found.Corruption)
		w.openOn(image)
		read := recordsOf(t, found.LogStartOffset, batches...)
		if chosen < len(images)-1 { // a broker also drops intact batches whose epoch a power cut has lost
			read = slices.DeleteFunc(read, func(r record) bool { return r.offset >= w.LogEndOffset() })
		}
		require.True(t, slices.Equal(w.records(), read), "%+v", found)
	})
}

func TestReadingOfflineFindsCorruptionAndGoesOn(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		harm             func(*fixture)
		corruption, note string
		batches          int
	}{
		"bit":     {harm: func(f *fixture) { f.flip(f.file(10, segment.LogSuffix), 2*filledSize+70) }, corruption: "byte 200, offset 12", batches: 24},
		"offset":  {harm: func(f *fixture) { f.flip(f.file(10, segment.LogSuffix), 7) }, corruption: "claims offsets 11 to 11", batches: 24},
		"epoch":   {harm: func(f *fixture) { f.flip(f.file(20, segment.LogSuffix), 15) }, corruption: "claims leader epoch 1", batches: 24},
		"segment": {harm: func(f *fixture) { f.remove(f.file(0, segment.LogSuffix)) }, corruption: "the file is missing", batches: 15},
		"short":   {harm: func(f *fixture) { f.edit(f.file(20, segment.LogSuffix), func(d []byte) []byte { return d[:450] }) }, corruption: "ends too early", batches: 24},
		"state":   {harm: func(f *fixture) { f.flip(f.path(stateFile), 9) }, corruption: "log.state is missing or corrupt", batches: 25},
		"index":   {harm: func(f *fixture) { f.remove(f.file(10, segment.IndexSuffix)) }, note: "will be rebuilt", batches: 25},
	} {
		t.Run(name, func(t *testing.T) {
			f, original := threeSegments(t, onDisk(t))
			f.stop()
			found, batches := inspect(t, f.Dir(), 13)
			require.Equal(t, Findings{LogEndOffset: 25}, found)
			require.Equal(t, original[13:], batches)

			c.harm(f)
			found, batches = inspect(t, f.Dir(), 0)
			require.Len(t, batches, c.batches)
			require.Len(t, append(found.Corruption, found.Notes...), 1)
			if c.corruption != "" {
				require.Contains(t, found.Corruption[0], c.corruption)
			} else {
				require.Contains(t, found.Notes[0], c.note)
			}
		})
	}
}
