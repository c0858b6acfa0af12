package integration_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"testing/fstest"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

const (
	firstSegmentName = "00000000000000000000.log"
	moveRateSetting  = "replica.alter.log.dirs.io.max.bytes.per.second"
)

// storeDiskStatesAndLosePower gives each kind of file a topic of its own, and ends the broker. It then removes
// from the files some of what the broker had not synced.
func (o adminClient) storeDiskStatesAndLosePower() {
	t, first, second := o.t, o.logDir(1, 0), o.logDir(1, 1)
	require.NoError(t, os.WriteFile(filepath.Join(first, "displaced-0"), []byte("another program's file"), 0o600))
	require.NoError(t, o.alterBrokers("cordoned.log.dirs="+second, 1))
	for _, topic := range []string{"displaced", "repaired", "held", "journaled", "moved", "moving"} {
		o.createTopic(topic, 1)
		o.writeValues(topic, "one", "two", "three")
	}
	o.createTopic("flushed", 1, "flush.messages=2")
	require.NoError(t, o.alterBrokers("cordoned.log.dirs", 1))
	o.stop(1)
	o.damageRecord("repaired", "two")
	beforeMove := t.TempDir()
	require.NoError(t, os.CopyFS(beforeMove, os.DirFS(filepath.Join(first, "moved-0"))))

	// The records of a log that cannot be loaded move from the journal to a file of their own.
	o.start(1)
	o.writeValues("held", "four") // A log joins the journal with its first write after a start.
	loseHeld := o.writeToJournal("held", "five")
	o.crash()
	loseHeld()
	repairHeld := o.obstruct("held")

	o.start(1)
	o = o.adminClient()
	eventually.NoError(t, func(ctx context.Context) error {
		_, err := o.ikada.Repair(ctx, admin.RepairRequest{Topic: "repaired", AcceptLoss: true})
		return err
	})
	require.NoError(t, o.moveReplica(1, "moved", second))
	eventually.True(t, "the move is over", func() bool {
		left, err := filepath.Glob(filepath.Join(first, "moved-0*"))
		return err == nil && len(left) == 0
	})
	require.NoError(t, o.alterBrokers(moveRateSetting+"=1", 1))
	uncompressed := o.writer(kgo.ProducerBatchCompression(kgo.NoCompression()))
	writeTo(t, uncompressed, "moving", 0, sampleBulk) // A small log would move at once, whatever the rate.
	require.NoError(t, o.moveReplica(1, "moving", second))
	require.NoError(t, o.alterBrokers("cordoned.log.dirs="+first, 1))
	o.writeValues("flushed", "one", "two", "three", "four", "five", "six") // The first flush under a new leader takes a checkpoint instead.
	for _, pattern := range []string{"flushed-0/flush.note", "moving-0.*-future/partition.metadata", ".probe"} {
		eventually.True(t, pattern+" exists", func() bool { return o.filesMatching(pattern) != nil })
	}
	writeTo(t, uncompressed, "journaled", 0, "four", sampleBulk)
	loseJournaled := o.writeToJournal("journaled", "five")
	o.createTopic("brief", 1)
	o.writeValues("brief", "one")
	o.dropTopic("brief")
	eventually.True(t, "the deleted log is gone", func() bool { return o.filesMatching("brief-0*") == nil })
	o.createTopic("young", 1)
	o.writeValues("young", "one")
	o.crash()

	loseJournaled()
	repairHeld()
	checkpoint, err := os.ReadFile(filepath.Join(second, "young-0", "log.state"))
	require.NoError(t, err)
	require.Empty(t, checkpoint, "the directory of the newest log has been synced")
	require.NoError(t, os.RemoveAll(filepath.Join(second, "young-0")))
	// A move deletes its source last. Until then, a mark stands in the place of the source's log.state.
	require.NoError(t, os.Rename(filepath.Join(beforeMove, "log.state"), filepath.Join(beforeMove, "log.state.0123456789abcdef-moved")))
	require.NoError(t, os.CopyFS(filepath.Join(first, "moved-0"), os.DirFS(beforeMove)))
}

// crash ends the broker, and leaves its directories as they were while it ran. Kill alone would checkpoint every log.
func (c *cluster) crash() {
	dir := filepath.Dir(c.logDir(1, 0))
	var image fstest.MapFS
	eventually.NoError(c.t, func(context.Context) (err error) {
		earlier := image
		if image, err = readImage(os.DirFS(dir)); err == nil && !reflect.DeepEqual(earlier, image) {
			return errors.New("the broker is still writing")
		}
		return err
	})
	c.kill(1)
	require.NoError(c.t, os.RemoveAll(dir))
	require.NoError(c.t, os.CopyFS(dir, image))
}

// readImage reads the directories and the regular files, apart from the ballast.
func readImage(files fs.FS) (fstest.MapFS, error) {
	image := fstest.MapFS{}
	return image, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.Name() == "__ballast":
			return fs.SkipDir
		case entry.IsDir():
			image[name] = &fstest.MapFile{Mode: fs.ModeDir}
		case entry.Type().IsRegular():
			image[name] = &fstest.MapFile{}
			image[name].Data, err = fs.ReadFile(files, name)
		}
		return err
	})
}

func (c *cluster) firstSegment(topic string) string {
	return filepath.Join(c.logDir(1, 0), topic+"-0", firstSegmentName)
}

func (c *cluster) damageRecord(topic, value string) {
	data, err := os.ReadFile(c.firstSegment(topic))
	require.NoError(c.t, err)
	data[bytes.Index(data, []byte(value))] ^= 1
	require.NoError(c.t, os.WriteFile(c.firstSegment(topic), data, 0o600))
}

// writeToJournal writes a record. Once the broker has ended, lose takes the record out of its segment, as a power cut may.
func (c *cluster) writeToJournal(topic, value string) (lose func()) {
	synced, err := os.Stat(c.firstSegment(topic))
	require.NoError(c.t, err)
	c.writeValues(topic, value)
	return func() { require.NoError(c.t, os.Truncate(c.firstSegment(topic), synced.Size())) }
}

// obstruct keeps a log from being loaded until the next crash, after which undo puts its segment back.
func (c *cluster) obstruct(topic string) (undo func()) {
	segment := c.firstSegment(topic)
	data, err := os.ReadFile(segment)
	require.NoError(c.t, err)
	require.NoError(c.t, os.Remove(segment))
	require.NoError(c.t, os.Symlink(segment, segment))
	return func() { require.NoError(c.t, os.WriteFile(segment, data, 0o600)) }
}
