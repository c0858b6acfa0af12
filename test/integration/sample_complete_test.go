package integration_test

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/testutil/golden"
	"github.com/ikada-io/ikada/internal/version"
)

// These tests fail if the newest sample lacks a kind of state. Package record does the same for the records of groups.

// unsampledFields are the fields of the metadata that the sample need not set. Package raftfsm pins the bytes of every field.
var unsampledFields = []string{
	// These need a second broker.
	"Record.RemovedBroker", "Record.DeletedTopic", "Cluster.InitialBrokers", "Broker.Rack", "Broker.Draining", "Broker.DrainThrottle",
	"Partition.Reassignment", "Partition.RemovedReplicas", "Partition.TargetReplicationFactor", "LastKnownReplica.LeaderEpoch",
	// These last only until a broker's next step.
	"Broker.AppliedVersion", "Partition.ELR", "Partition.CrashedELR", "TopicRestore.AwaitsOffsets", "RemoteLog.Garbage",
	// This one needs a cluster that was restored as a whole.
	"TopicRestore.AfterSettings",
	// These follow a quorum recovery.
	"Cluster.Epoch", "ControllerTerm.Recovery", "Broker.PendingLogReport", "Partition.Recovering", "RemoteLog.ClusterEpoch",
	// These need a faulty disk.
	"Broker.SlowMetadataDir", "LogDir.State", "LogDir.Reason", "LogDir.ReserveSpent", "OfflineReplica.Uncreated", "Partition.ImpairedReplicas",
	// These need a second link, a reversal or a source that has lost records. Only a paused link leaves its source's port alone.
	"Link.Ended", "Link.SkipACLs", "Link.SkipQuotas", "TopicMirror.Generation", "PartitionMirror.Reason", "PartitionMirror.Truncation", "PartitionMirror.StaleAt",
	// These need a second store, a damaged or unused one, or a log that has lost uploaded records.
	"RemoteStore.LeftIn", "RemoteStore.Conflict", "RemoteStore.Damaged", "RemoteStore.Off",
	"RemoteLog.SetAside", "RemoteLog.SetAsideAt", "RemoteLog.Lineage", "RemoteManifest.Lineage",
}

// unsampledFiles are the files in the manual that the sample need not have.
var unsampledFiles = []string{
	// No broker reads what is in these.
	"__ballast/", "__cluster_metadata.damaged.*", "__cluster_metadata.before-recovery.*", "*-delete", "*-stray",
	// Package logdirs pins the name of this empty file.
	"forget-dir.*",
	// This one exists only while a broker cannot reach the controller. Package auditlog pins its shape.
	"__cluster_metadata.audit",
}

func TestTheNewestSampleSetsEveryFieldOfTheMetadata(t *testing.T) {
	t.Parallel()
	var records []any
	for _, part := range []string{stoppedPart, firstDirPart} {
		records = append(records, slices.Collect(storedMetadata(t, unpackSample(t, version.MaxLevel, part, t.TempDir())).Records()))
	}
	missing := slices.DeleteFunc(golden.Unset(records...), func(field string) bool { return slices.Contains(unsampledFields, field) })
	require.Empty(t, missing, golden.SampleAdvice)
}

func TestTheNewestSampleHasEveryKindOfFile(t *testing.T) {
	t.Parallel()
	sample := golden.Sample(t, version.MaxLevel)
	inDirs, inStore := storedFiles(t, sample)
	for name, pattern := range documentedFiles(t) {
		assert.True(t, slices.Contains(unsampledFiles, name) || slices.ContainsFunc(inDirs, pattern.MatchString), "there is no %s; %s", name, golden.SampleAdvice)
	}
	for name, pattern := range documentedObjects(t) {
		assert.True(t, slices.ContainsFunc(inStore, pattern.MatchString), "there is no %s; %s", name, golden.SampleAdvice)
	}
	topics := []string{internaltopic.Audit}
	for _, topic := range internaltopic.All() {
		topics = append(topics, topic.Name)
	}
	for _, topic := range topics {
		segment, err := fs.ReadFile(sample, stoppedPart+"/"+topic+"-0/"+firstSegmentName)
		assert.True(t, err == nil && len(segment) > 0, "%s has no records; %s", topic, golden.SampleAdvice)
	}
}

// requireDocumentedFiles checks a sample on which this build has run. So a new kind of file has to be in the manual, and then in the sample.
func requireDocumentedFiles(t *testing.T, root string) {
	inDirs, inStore := storedFiles(t, os.DirFS(root))
	for _, pattern := range documentedFiles(t) {
		inDirs = slices.DeleteFunc(inDirs, pattern.MatchString)
	}
	for _, pattern := range documentedObjects(t) {
		inStore = slices.DeleteFunc(inStore, pattern.MatchString)
	}
	inDirs = slices.DeleteFunc(inDirs, func(name string) bool { return name == "displaced-0" }) // That one is another program's.
	require.Empty(t, append(inDirs, inStore...), "the manual does not list these")
}

// storedFiles returns the paths within the sample's data directories, and those within its store.
func storedFiles(t *testing.T, sample fs.FS) (inDirs, inStore []string) {
	for _, name := range filesIn(t, sample) {
		for _, part := range []string{stoppedPart, firstDirPart, secondDirPart} {
			if rest, found := strings.CutPrefix(name, part+"/"); found {
				inDirs = append(inDirs, rest)
			}
		}
		if rest, found := strings.CutPrefix(name, storePart+"/"); found {
			inStore = append(inStore, rest)
		}
	}
	return inDirs, inStore
}

func documentedFiles(t *testing.T) map[string]*regexp.Regexp {
	return documentedPaths(t, "docs/reference/storage.md", "File")
}

func documentedObjects(t *testing.T) map[string]*regexp.Regexp {
	return documentedPaths(t, "docs/reference/object-storage.md", "Object")
}

var (
	quotedName  = regexp.MustCompile("`([^`]+)`")
	placeholder = regexp.MustCompile(`<\w+>|\\\*|…|TOPIC_ID|PARTITION`)
)

// documentedPaths reads the names in the first column of a table in the manual. Each one's pattern matches the paths of
// such files, or of the files in such a directory.
func documentedPaths(t *testing.T, page, heading string) map[string]*regexp.Regexp {
	text, err := os.ReadFile(golden.Path(t, page))
	require.NoError(t, err)
	_, table, found := strings.Cut(string(text), "\n| "+heading+" |")
	require.True(t, found, "%s has no table of that heading", page)
	table, _, _ = strings.Cut(table, "\n\n")
	patterns := map[string]*regexp.Regexp{}
	for _, row := range strings.Split(table, "\n")[2:] {
		for _, quoted := range quotedName.FindAllStringSubmatch(strings.Split(row, "|")[1], -1) {
			pattern := placeholder.ReplaceAllString(regexp.QuoteMeta(strings.TrimSuffix(quoted[1], "/")), "[^/]+")
			patterns[quoted[1]] = regexp.MustCompile("^" + strings.ReplaceAll(pattern, "orders-0", `[^/]+-\d+`) + "(/|$)")
		}
	}
	return patterns
}
