package integration_test

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

// The special timestamps of ListOffsets.
const (
	latestOffset       = -1
	earliestOffset     = -2
	maxTimestampOffset = -3
	earliestLocal      = -4
	latestTiered       = -5
	firstNotUploaded   = -6
)

// tiering is a cluster with the tiered topic "t", which has one partition of small segments.
type tiering struct {
	adminClient
	// dir is the store, if that is a directory.
	dir string
}

func tieringSettings(t testing.TB, settings ...string) []string {
	key := filepath.Join(t.TempDir(), "key")
	require.NoError(t, secret.Ensure(key))
	return append([]string{"cluster.remote.key.file=" + key, "cluster.remote.interval.ms=400", "log.cleaner.backoff.ms=50"}, settings...)
}

func newTiering(t *testing.T, brokers int32, overrides ...string) tiering {
	dir := t.TempDir()
	c := tiering{newCluster(t, brokers, tieringSettings(t, "cluster.remote.url=file://"+dir)...).adminClient(), dir}
	c.createTiered(overrides...)
	return c
}

func (c tiering) createTiered(overrides ...string) {
	c.createTopic("t", 1, append([]string{"remote.storage.enable=true", "segment.bytes=1024", "retention.ms=-1"}, overrides...)...)
}

// padded returns numbered values of about 200 bytes that do not compress.
func padded(from, to int) (values []string) {
	for i := from; i < to; i++ {
		value, random := strconv.Itoa(i), env.SeededRand(uint64(i))
		for len(value) < 200 {
			value += random.Text()
		}
		values = append(values, value[:200])
	}
	return values
}

func (c tiering) listed(ctx context.Context, timestamp int64) (found kmsg.ListOffsetsResponseTopicPartition, err error) {
	response, err := (&kmsg.ListOffsetsRequest{ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{
		{Topic: "t", Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: timestamp}}},
	}}).RequestWith(ctx, c.raw)
	if err != nil {
		return found, err
	}
	found = response.Topics[0].Partitions[0]
	return found, kerr.ErrorForCode(found.ErrorCode)
}

// awaitListed waits until the offset for a timestamp is from lowest to highest, and returns it.
func (c tiering) awaitListed(timestamp, lowest, highest int64) (offset int64) {
	c.t.Helper()
	eventually.NoError(c.t, func(ctx context.Context) error {
		found, err := c.listed(ctx, timestamp)
		if offset = found.Offset; err == nil && (offset < lowest || offset > highest) {
			return fmt.Errorf("the offset for %d is %d, and not from %d to %d", timestamp, offset, lowest, highest)
		}
		return err
	})
	return offset
}

func (c tiering) awaitOffloaded(end int64) { c.t.Helper(); c.awaitListed(earliestLocal, end, end) }

// bytesIn sums the sizes of the files with an ending. Those that vanish meanwhile are left out.
func bytesIn(dir, suffix string) (files int, bytes int64) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if info, err := os.Stat(path); err == nil && !entry.IsDir() && strings.HasSuffix(path, suffix) {
			files, bytes = files+1, bytes+info.Size()
		}
		return nil
	})
	return files, bytes
}

// awaitObjects waits until the store has one manifest, and a number of segments from lowest to highest.
func (c tiering) awaitObjects(lowest, highest int) {
	c.t.Helper()
	eventually.NoError(c.t, func(context.Context) error {
		segments, _ := bytesIn(c.dir, ".log")
		if manifests, _ := bytesIn(c.dir, ".manifest"); manifests != 1 || segments < lowest || segments > highest {
			return fmt.Errorf("the store has %d manifests and %d segments", manifests, segments)
		}
		return nil
	})
}

// visibleFrom reads from an offset to the end as a consumer does, which drops the records of aborted transactions.
func visibleFrom(conn *rawConn, offset, end int64, isolation int8) (visible []int64) {
	for offset < end {
		request := fetchRequest("t", offset)
		request.IsolationLevel, request.MaxWaitMillis = isolation, 10_000
		answer := conn.fetch(request)[0]
		requireCode(conn.t, nil, answer.ErrorCode)
		open, aborted := map[int64]bool{}, answer.AbortedTransactions
		for b, rest, err := batch.Next(answer.RecordBatches); err == nil; b, rest, err = batch.Next(rest) {
			for ; len(aborted) > 0 && aborted[0].FirstOffset <= b.LastOffset(); aborted = aborted[1:] {
				open[aborted[0].ProducerID] = true
			}
			if b.Control() {
				delete(open, b.ProducerID())
			} else if !open[b.ProducerID()] {
				visible = append(visible, b.BaseOffset())
			}
			offset = b.LastOffset() + 1
		}
	}
	return visible
}

func TestConsumersSeeNoDifferenceWhenRecordsLeaveTheBrokers(t *testing.T) {
	t.Parallel()
	c := newTiering(t, 1, "local.retention.ms=-1")
	random, began := rand.New(rand.NewPCG(22, 1)), time.Now().Add(-time.Hour).UnixMilli()
	writers, open := []*kgo.Client{c.writer(), c.writer(kgo.TransactionalID("a")), c.writer(kgo.TransactionalID("b"))}, []bool{false, false, false}
	for step := range 200 {
		i := random.IntN(len(writers))
		if open[i] && (step >= 150 || random.IntN(4) == 0) {
			require.NoError(t, writers[i].EndTransaction(testContext(t), random.IntN(2) == 0))
			open[i] = false
		} else if step < 150 {
			if i > 0 && !open[i] {
				require.NoError(t, writers[i].BeginTransaction())
				open[i] = true
			}
			record := &kgo.Record{Topic: "t", Value: make([]byte, 100), Timestamp: time.UnixMilli(began + int64(step+random.IntN(30)))}
			require.NoError(t, writers[i].ProduceSync(testContext(t), record).FirstErr())
		}
		if step%40 == 20 { // The store gets tails with open transactions.
			_, err := c.ikada.BackUpNow(testContext(t))
			require.NoError(t, err)
		}
	}
	var end int64
	eventually.True(t, "every transaction has ended", func() bool {
		request := fetchRequest("t", 0)
		answer := c.dial(1).fetch(request)[0]
		end = answer.HighWatermark
		return answer.LastStableOffset == end
	})
	conn := c.dial(1)
	answers := func() (all []any) {
		for offset := int64(0); offset < end; offset += 3 {
			all = append(all, visibleFrom(conn, offset, end, 1), visibleFrom(conn, offset, end, 0))
		}
		for timestamp := began - 1; timestamp < began+190; timestamp++ {
			all = append(all, conn.listOffset(7, "t", timestamp))
		}
		return append(all, conn.listOffset(7, "t", maxTimestampOffset), conn.listOffset(7, "t", earliestOffset).Offset)
	}
	local := answers()
	require.Less(t, len(local[0].([]int64)), len(local[1].([]int64)), "some records are aborted")
	c.alterTopic("t", "local.retention.bytes=5000")
	c.awaitListed(earliestLocal, end/2, end-1)
	require.Equal(t, local, answers())
	c.alterTopic("t", "local.retention.ms=1")
	c.awaitOffloaded(end)
	c.awaitListed(latestTiered, end-1, end-1)
	c.awaitListed(firstNotUploaded, end, end)
	require.Equal(t, local, answers())
	c.kill(1)
	c.start(1)
	conn = c.dial(1)
	require.Equal(t, local, answers())
}

func TestRecordsOfAnOpenTransactionStayOnTheBrokers(t *testing.T) {
	t.Parallel()
	c := newTiering(t, 1, "local.retention.ms=1")
	c.writeValues("t", padded(0, 9)...)
	c.awaitOffloaded(9)
	end := c.beginWriting("open", "t", "aborted")
	c.writeValues("t", padded(9, 30)...)
	eventually.True(t, "the tail is in the store", func() bool { _, bytes := bytesIn(c.dir, ".log"); return bytes > 30*260 })
	c.awaitOffloaded(9)
	end(kgo.TryAbort)
	c.awaitOffloaded(32)
	require.Equal(t, padded(0, 30), c.committedValues("t", 30))
}

func TestRetentionAndDeleteRecordsApplyToTheStore(t *testing.T) {
	t.Parallel()
	c := newTiering(t, 3, "local.retention.ms=1")
	c.writeValues("t", padded(0, 60)...)
	c.awaitOffloaded(60)
	c.awaitObjects(20, 60)

	require.NoError(t, c.deleteBefore("t", 31))
	c.awaitListed(earliestOffset, 31, 31)
	requireCode(t, kerr.OffsetOutOfRange, c.dial(c.partitions("t")[0].Leader).fetch(fetchRequest("t", 30))[0].ErrorCode)
	require.Equal(t, padded(31, 60), c.committedValues("t", 29))
	c.awaitListed(0, 31, 31)
	eventually.True(t, "the deleted records leave the store", func() bool { _, bytes := bytesIn(c.dir, ".log"); return bytes < 32*280 })

	c.alterTopic("t", "retention.bytes=2700")
	start := c.awaitListed(earliestOffset, 47, 50)
	require.Equal(t, padded(int(start), 60), c.committedValues("t", int(60-start)))
	c.alterTopic("t", "retention.ms=1")
	c.awaitListed(earliestOffset, 60, 60)
	c.awaitObjects(0, 0)
	c.alterTopic("t", "retention.ms=-1")
	c.writeValues("t", "next")
	require.Equal(t, int64(60), c.consume("t", 1)[0].Offset)
}

func TestARebuiltReplicaCopiesOnlyTheLocalTailAndCanLead(t *testing.T) {
	t.Parallel()
	c := newTiering(t, 3, "local.retention.bytes=2000")
	c.writeValues("t", padded(0, 90)...)
	c.awaitListed(earliestLocal, 79, 89)
	replicas := c.partitions("t")[0].Replicas
	rebuilt := replicas[2]
	c.stop(rebuilt)
	require.NoError(t, os.RemoveAll(c.partitionDirs(rebuilt, "t-0")[0]))
	c.start(rebuilt)
	eventually.True(t, "the replica is in sync", func() bool { return len(c.partitions("t")[0].ISR) == 3 })
	_, copied := bytesIn(c.partitionDirs(rebuilt, "t-0")[0], ".log")
	require.Less(t, copied, int64(12*280))

	require.NoError(t, c.reassign("t", rebuilt))
	c.awaitPartition("t", rebuilt, rebuilt)
	c.writeValues("t", padded(90, 120)...)
	c.awaitListed(earliestLocal, 109, 119)
	require.Equal(t, padded(0, 120), c.committedValues("t", 120))
}

func TestALeaderThatHasLostItsLogContinuesAfterTheStore(t *testing.T) {
	t.Parallel()
	c := newTiering(t, 1, "local.retention.ms=-1", "unclean.leader.election.enable=true")
	c.writeValues("t", padded(0, 20)...)
	c.awaitListed(latestTiered, 19, 19)
	c.stop(1)
	require.NoError(t, os.RemoveAll(c.partitionDirs(1, "t-0")[0]))
	c.start(1)
	c.writeValues("t", padded(20, 25)...)
	require.Equal(t, padded(0, 25), c.committedValues("t", 25))
	c.awaitListed(latestTiered, 24, 24)
}

func TestTurningTieringOffGivesUpOnlyWhatHasLeft(t *testing.T) {
	t.Parallel()
	c := newTiering(t, 1, "local.retention.ms=1")
	c.writeValues("t", padded(0, 20)...)
	c.awaitOffloaded(20)
	c.alterTopic("t", "remote.log.copy.disable=true")
	c.writeValues("t", padded(20, 30)...)
	c.awaitListed(latestTiered, 29, 29)
	require.Equal(t, padded(0, 30), c.committedValues("t", 30))
	c.awaitOffloaded(20)

	require.ErrorIs(t, c.altered(c.kafka.AlterTopicConfigs(testContext(t), configChanges("remote.storage.enable=false"), "t")), kerr.InvalidConfig)
	c.alterTopic("t", "remote.storage.enable=false", "remote.log.delete.on.disable=true")
	c.awaitListed(earliestOffset, 20, 20)
	require.Equal(t, padded(20, 30), c.committedValues("t", 10))
	c.awaitObjects(4, 10)
	c.alterTopic("t", "remote.backup.enable=false")
	eventually.True(t, "the store is empty", func() bool { files, _ := bytesIn(c.dir+"/topics", ""); return files == 0 })
}

func TestAShareGroupReadsTieredRecords(t *testing.T) {
	t.Parallel()
	c := newTiering(t, 1, "local.retention.ms=1")
	c.writeValues("t", padded(0, 15)...)
	c.beginWriting("aborts", "t", padded(15, 20)...)(kgo.TryAbort) // The group reads uncommitted records.
	c.awaitOffloaded(21)
	(&queue{cluster: c.cluster, name: "t", admin: kadm.NewClient(c.raw)}).configure("share.auto.offset.reset=by_duration:PT1H")
	member, ctx := c.client(kgo.ShareGroup("t"), kgo.ConsumeTopics("t"), kgo.ShareMaxRecords(2)), testContext(t)
	var values []string
	for len(values) < 20 {
		fetches := member.PollFetches(ctx)
		require.NoError(t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { values = append(values, string(r.Value)) })
	}
	require.ElementsMatch(t, padded(0, 20), values)
}

func TestACompactedTopicsCopyLosesWhatCompactionRemoves(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	c := newCluster(t, 1, tieringSettings(t, "cluster.remote.url=file://"+dir)...).adminClient()
	c.createTopic("t", 1, "cleanup.policy=compact", "segment.bytes=1024", "delete.retention.ms=100", "min.cleanable.dirty.ratio=0")
	stored := func(text string) bool {
		paths, _ := filepath.Glob(dir + "/topics/*/0/*.log")
		return slices.ContainsFunc(paths, func(path string) bool { data, _ := os.ReadFile(path); return strings.Contains(string(data), text) })
	}
	writer := c.writer(kgo.ProducerBatchCompression(kgo.NoCompression()))
	writeTo(t, writer, "t", 0, "gone=personal", "kept=lasting")
	eventually.True(t, "the record is uploaded", func() bool { return stored("personal") })
	writeTo(t, writer, "t", 0, "gone=")
	eventually.True(t, "the deleted key leaves the store", func() bool {
		writeTo(t, writer, "t", 0, "filler="+padded(0, 1)[0])
		return !stored("gone")
	})
	require.True(t, stored("lasting"))
}

func TestTieredRecordsMoveToANewStore(t *testing.T) {
	t.Parallel()
	c := newTiering(t, 1, "local.retention.ms=1")
	c.writeValues("t", padded(0, 30)...)
	c.awaitOffloaded(30)
	c.stop(1)
	old := c.dir
	c.dir = t.TempDir()
	c.settings[1]["cluster.remote.url"] = "file://" + c.dir
	c.start(1)
	c.writeValues("t", padded(30, 40)...)
	c.awaitOffloaded(40)
	c.awaitNothingInherited()
	c.stop(1)
	require.NoError(t, os.RemoveAll(old))
	c.start(1)
	require.Equal(t, padded(0, 40), c.committedValues("t", 40))
}

func (c tiering) awaitNothingInherited() {
	c.t.Helper()
	eventually.NoError(c.t, func(ctx context.Context) error {
		status, err := c.ikada.BackupStatus(ctx)
		if err == nil && len(status.OtherStores) > 0 {
			return fmt.Errorf("the cluster still needs %v", status.OtherStores)
		}
		return err
	})
}
