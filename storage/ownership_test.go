package storage

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/testutil/testtree"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

var firstSegment = segment.Name(0, segment.LogSuffix)

func openStarted(t *testing.T, dir string) *LogManager {
	manager, err := Open(optionsFor(vfs.OS{}, dir))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, manager.Close(0)) })
	require.NoError(t, manager.Start())
	return manager
}

func createWithRecord(t *testing.T, manager *LogManager, id ID) *Log {
	l, err := manager.Create(id, plain(0))
	require.NoError(t, err)
	_, err = l.Append(produced(1, 0, 0, 1), 0)
	require.NoError(t, err)
	require.NoError(t, l.Flush())
	return l
}

func TestKafkasDirectoriesAreRefusedBeforeAnyIsTouched(t *testing.T) {
	t.Parallel()
	for _, name := range kafkaFiles {
		root := t.TempDir()
		testtree.Write(t, root, map[string]string{"kafka/" + name: ""})
		before := testtree.Describe(t, root)
		for _, dir := range []string{"kafka", "kafka/ikada/data"} {
			_, err := Open(optionsFor(vfs.OS{}, filepath.Join(root, "new"), filepath.Join(root, dir)))
			require.ErrorContains(t, err, filepath.Join(root, "kafka")+" is a directory of Apache Kafka, as it holds "+name)
		}
		require.Equal(t, before, testtree.Describe(t, root))
	}
}

func TestADirectoryThatAnEarlierReleaseTookOverFromKafkaOpens(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testtree.Write(t, dir, map[string]string{"meta.properties": "", "enrolment": ""})
	openStarted(t, dir)
}

func TestALogGoesElsewhereIfItsNameIsTaken(t *testing.T) {
	t.Parallel()
	other := string(formatPartitionMetadata([16]byte{9}))
	for name, files := range map[string]map[string]string{
		"a folder":          {"orders-3/notes.txt": "mine"},
		"a file":            {"orders-3": "mine"},
		"Kafka's partition": {"orders-3/" + partitionMetadataFile: other, "orders-3/leader-epoch-checkpoint": "0\n0\n", "orders-3/" + firstSegment: "records"},
		"a part of that":    {"orders-3/" + partitionMetadataFile: other, "orders-3/" + firstSegment: "records"},
		"only segments":     {"orders-3/" + firstSegment: "records"},
	} {
		dir := t.TempDir()
		testtree.Write(t, dir, files)
		before := testtree.Describe(t, filepath.Join(dir, "orders-3"))
		manager := openStarted(t, dir)
		require.Empty(t, manager.Logs(), name)
		require.Equal(t, filepath.Join(dir, fallbackDir, "orders-3"), createWithRecord(t, manager, testID).Dir(), name)
		require.NoError(t, manager.Close(0))

		stored, err := FindOfflineLogs(vfs.OS{}, dir)
		require.NoError(t, err)
		require.Equal(t, []OfflineLog{{filepath.Join(dir, fallbackDir, "orders-3"), "orders", 3, vfs.OS{}}}, stored, name)
		manager = openStarted(t, dir)
		require.EqualValues(t, 1, manager.Logs()[0].LogEndOffset(), name)
		require.NoError(t, manager.Delete(manager.Logs()...))
		require.Eventually(t, func() bool { return len(testtree.Names(t, filepath.Join(dir, fallbackDir))) == 0 }, patient, poll)
		require.Equal(t, before, testtree.Describe(t, filepath.Join(dir, "orders-3")), name)
	}
}

func TestAHalfMadeDirectoryIsReused(t *testing.T) {
	t.Parallel()
	identity := string(formatPartitionMetadata(testID.TopicID))
	for _, files := range []map[string]string{
		{},
		{partitionMetadataFile: identity[:9], firstSegment: ""},
		{partitionMetadataFile: identity},
		{partitionMetadataFile: identity, firstSegment: "torn"},
	} {
		dir := t.TempDir()
		own := filepath.Join(dir, "orders-3")
		require.NoError(t, os.Mkdir(own, 0o750))
		testtree.Write(t, own, files)
		l := createWithRecord(t, openStarted(t, dir), testID)
		require.Equal(t, own, l.Dir(), files)
		require.EqualValues(t, 1, l.LogEndOffset(), files)
	}
}

func TestALogThatHasOnlyKafkasFilesLeftIsRecoveredByItsTopicID(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	manager := openStarted(t, dir)
	own := createWithRecord(t, manager, testID).Dir()
	require.NoError(t, manager.Close(0))
	for _, name := range testtree.Names(t, own) {
		if onlyIkadaWrites(name) {
			require.NoError(t, os.Remove(filepath.Join(own, name)))
		}
	}
	l, err := openStarted(t, dir).Create(testID, plain(0))
	require.NoError(t, err)
	_, corrupt := l.FirstCorruptOffset()
	require.True(t, corrupt)
	require.EqualValues(t, 1, l.LogEndOffset())
}

func TestAnOperatorsFilesOutliveTheLogTheyLieIn(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	manager := openStarted(t, dir)
	own := createWithRecord(t, manager, testID).Dir()
	kept := []string{firstSegment + ".bak", firstSegment + ".cleaned", firstSegment + ".deleted", "notes.tmp"}
	for _, name := range kept {
		testtree.Write(t, own, map[string]string{name: "mine"})
	}
	require.NoError(t, manager.Close(0))

	// A LogManager that is not started leaves the removal of the files to the next.
	manager, err := Open(optionsFor(vfs.OS{}, dir))
	require.NoError(t, err)
	require.NoError(t, manager.Delete(manager.Logs()...))
	require.NoError(t, manager.Close(0))
	manager = openStarted(t, dir)
	require.Empty(t, manager.Logs())
	require.Eventually(t, func() bool { return len(testtree.Names(t, own)) == len(kept) }, patient, poll)
	require.Equal(t, kept, testtree.Names(t, own))
	require.EqualValues(t, 1, createWithRecord(t, manager, testID).LogEndOffset())
}

func TestALinkIsFollowedButNeverRenamed(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		remove   func(*LogManager, *Log) error
		keepsAll bool
	}{
		"deleted": {func(s *LogManager, l *Log) error { return s.Delete(l) }, false},
		"stray":   {(*LogManager).MarkStray, true},
	} {
		dir, target := t.TempDir(), filepath.Join(t.TempDir(), "moved")
		manager := openStarted(t, dir)
		link := createWithRecord(t, manager, testID).Dir()
		require.NoError(t, os.Symlink(createWithRecord(t, manager, ID{TopicID: [16]byte{2}, Topic: "prices"}).Dir(), filepath.Join(dir, "alias-0")))
		require.NoError(t, manager.Close(0))
		require.NoError(t, os.Rename(link, target))
		require.NoError(t, os.Symlink(target, link))
		files, names := len(testtree.Names(t, target)), testtree.Names(t, dir)

		manager = openStarted(t, dir)
		require.Len(t, manager.Logs(), 2, name)
		require.EqualValues(t, 1, manager.Logs()[0].LogEndOffset(), name)
		require.NoError(t, test.remove(manager, manager.Logs()[0]))
		require.NoError(t, manager.Close(0))
		require.Len(t, openStarted(t, dir).Logs(), 1, name)
		if !test.keepsAll {
			files = 0
		}
		require.Eventually(t, func() bool { return len(testtree.Names(t, target)) == files }, patient, poll, name)
		require.Equal(t, names, testtree.Names(t, dir), name)
	}
}
