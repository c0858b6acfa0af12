//go:build compat

package clients_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/compat/drivers"
	"github.com/ikada-io/ikada/test/compat/internal/testbed"
	"github.com/ikada-io/ikada/test/internal/harness"
)

const (
	textFileBytes = 100 << 20
	// Longer lines, which generated sources have, would push a record past the producers' limit.
	longestLine = 100 << 10
)

type textFile struct {
	bed    *testbed.Bed
	path   string
	digest []byte
}

func TestTextFileComesBackByteForByte(t *testing.T) {
	text := goSources(t)
	file := textFile{bed: testbed.Start(t, nil), path: filepath.Join(t.TempDir(), "text"), digest: new(sha256.Sum256(text))[:]}
	require.NoError(t, os.WriteFile(file.path, text, 0o600))

	for _, codec := range testbed.Codecs {
		t.Run("kcat "+codec, func(t *testing.T) { file.throughKcat(t, codec) })
	}
	// Six ways of sending share the five codecs among them.
	turn := 0
	for _, waiting := range []string{"get", "callback"} {
		for _, placement := range slices.Sorted(maps.Keys(placementChecks)) {
			codec := testbed.Codecs[turn%len(testbed.Codecs)]
			turn++
			t.Run(fmt.Sprintf("java %s %s %s", waiting, placement, codec), func(t *testing.T) {
				file.throughJava(t, codec, waiting, placement)
			})
		}
	}
}

// goSources joins the sources of the Go distribution, over again if they are too
// few. It leaves out empty lines, for which kcat sends no record.
func goSources(t *testing.T) []byte {
	output, err := harness.Command(t.Context(), "go", "env", "GOROOT").Output()
	require.NoError(t, err)
	root := os.DirFS(filepath.Join(strings.TrimSpace(string(output)), "src"))
	var text []byte
	for len(text) < textFileBytes {
		require.NoError(t, fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || filepath.Ext(path) != ".go" || len(text) >= textFileBytes {
				return err
			}
			source, err := fs.ReadFile(root, path)
			for line := range bytes.SplitSeq(source, []byte("\n")) {
				if len(line) > 0 && len(line) < longestLine && utf8.Valid(line) {
					text = append(append(text, line...), '\n')
				}
			}
			return err
		}))
		require.NotEmpty(t, text, "the Go distribution has no sources")
	}
	return text
}

// topic is deleted after its test, since each holds three copies of the file.
func (f textFile) topic(t *testing.T, partitions int32) string {
	topic := f.bed.Topic(t, partitions, nil)
	t.Cleanup(func() {
		_, err := f.bed.Admin.DeleteTopic(context.Background(), topic)
		require.NoError(t, err)
	})
	return topic
}

func (f textFile) requirePrintedBy(t *testing.T, program string, args ...string) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*testbed.Timeout)
	defer cancel()
	command := harness.Command(ctx, program, args...)
	printed, log := sha256.New(), new(strings.Builder)
	command.Stdout, command.Stderr = printed, log
	require.NoError(t, command.Run(), log)
	require.Equal(t, f.digest, printed.Sum(nil), "SHA-256 of what came back")
}

func (f textFile) throughKcat(t *testing.T, codec string) {
	topic := f.topic(t, 1)
	ctx, cancel := context.WithTimeout(t.Context(), 2*testbed.Timeout)
	defer cancel()
	require.NoError(t, testbed.Run(ctx, "", "kcat", "-b", f.bed.Bootstrap(), "-t", topic, "-P", "-z", codec, "-l", f.path))
	// By default librdkafka pauses for a second whenever 100,000 records are waiting to be printed.
	f.requirePrintedBy(t, "kcat", "-b", f.bed.Bootstrap(), "-t", topic, "-C", "-e", "-q",
		"-X", "check.crcs=true", "-X", "fetch.error.backoff.ms=10", "-X", "queued.min.messages=10000000",
		"-X", "queued.max.messages.kbytes=1000000")

	// librdkafka sends a batch as it is if the codec does not shrink it, so some batches may be plain.
	fetches := f.bed.Client(t, kgo.ConsumeTopics(topic)).PollFetches(ctx)
	require.NoError(t, fetches.Err())
	require.True(t, slices.ContainsFunc(fetches.Records(), func(r *kgo.Record) bool { return testbed.CodecOf(r) == codec }),
		"no batch is stored as %s", codec)
}

func (f textFile) throughJava(t *testing.T, codec, waiting, placement string) {
	topic := f.topic(t, int32(len(allPartitions)))
	f.requirePrintedBy(t, "java", append(drivers.JavaArgs(t, drivers.Java4, "FileRoundTrip"),
		f.bed.Bootstrap(), topic, codec, waiting, placement, f.path)...)
	stored := f.bed.Stored(t, topic)
	for _, record := range stored {
		require.Equal(t, codec, testbed.CodecOf(record))
	}
	placementChecks[placement](t, stored)
}

var placementChecks = map[string]func(*testing.T, []*kgo.Record){
	"key": func(t *testing.T, stored []*kgo.Record) {
		murmur2 := kgo.StickyKeyPartitioner(nil).ForTopic("")
		for _, record := range stored {
			require.EqualValues(t, murmur2.Partition(record, len(allPartitions)), record.Partition)
		}
	},
	"partition": func(t *testing.T, stored []*kgo.Record) {
		for _, record := range stored {
			require.Equal(t, string(record.Key), strconv.Itoa(int(record.Partition)))
		}
	},
	"round-robin": func(t *testing.T, stored []*kgo.Record) {
		counts := make([]int, len(allPartitions))
		for _, record := range stored {
			counts[record.Partition]++
		}
		require.LessOrEqual(t, slices.Max(counts)-slices.Min(counts), 1, "records per partition: %v", counts)
	},
}
