package golden

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/version"
)

// A sample is what brokers of one cluster level have left on their disks and in their object store. It is an archive,
// because a journal is mostly zeros and git keeps no empty directory.

// FirstArchivedLevel is the first level whose sample is an archive. The earlier ones are plain data directories.
const FirstArchivedLevel int32 = 3

// SampleAdvice says what to do about a kind of state that the newest sample lacks.
const SampleAdvice = "make TestWriteSample in test/integration store it, and run that with -write-sample"

const maxSampleBytes = 1 << 20

func samplePath(t testing.TB, level int32) string {
	return Path(t, fmt.Sprintf("test/integration/testdata/level%d.zip", level))
}

// Sample returns the files of a level's sample.
func Sample(t testing.TB, level int32) fs.FS {
	t.Helper()
	data, err := os.ReadFile(samplePath(t, level))
	require.NoError(t, err)
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	require.NoError(t, err)
	return archive
}

// WriteSample replaces the sample of the newest level, unless that is frozen.
func WriteSample(t testing.TB, files fs.FS) {
	t.Helper()
	RequireOpenLevel(t)
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	require.NoError(t, archive.AddFS(files))
	require.NoError(t, archive.Close())
	require.LessOrEqual(t, data.Len(), maxSampleBytes, "the sample is too large to keep in the repository")
	require.NoError(t, os.WriteFile(samplePath(t, version.MaxLevel), data.Bytes(), 0o644))
}
