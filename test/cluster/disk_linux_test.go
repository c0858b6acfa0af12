package cluster_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/test/internal/harness"
)

const (
	diskBytes    = 64 << 20
	batchRecords = 100
)

func TestFullDiskRefusesProduceAndRecovers(t *testing.T) {
	t.Parallel()
	if !inMountNamespace(t) {
		return
	}
	c := harness.Prepare(t, harness.Options{Brokers: 1})
	b := c.Broker(1)
	mountSmallDisk(t, b)
	require.NoError(t, b.Start(t.Context()))
	kept, filler := createTopic(t, c, "kept", 1), createTopic(t, c, "filler", 1)
	kept.write(0, 10)
	filler.write(0, 10)

	client := newClient(t, c)
	filled, refusal := filler.fill(client, 10)
	require.ErrorIs(t, refusal, kerr.KafkaStorageError)
	assert.True(t, kerr.IsRetriable(refusal))
	assert.ErrorContains(t, refusal, "full")
	assert.Greater(t, filled*valueBytes, int64(diskBytes/4), "a good part of the disk is usable")
	filler.requireHolds(filled)

	for _, stop := range []func() error{b.Stop, b.Kill} {
		require.NoError(t, stop())
		require.NoError(t, b.Start(t.Context()))
		kept.requireHolds(10)
		filler.requireHolds(filled)
		filled, refusal = filler.fill(client, filled)
		require.ErrorIs(t, refusal, kerr.KafkaStorageError)
	}

	_, err := filler.admin.DeleteTopic(testContext(t), filler.name)
	require.NoError(t, err)
	kept.write(10, 5000)
	kept.requireHolds(5000)
}

// fill appends batches from offset on, and returns the partition's end and the first refusal.
func (tp *topic) fill(client *kgo.Client, offset int64) (int64, error) {
	tp.t.Helper()
	ctx := testContext(tp.t)
	details, err := tp.admin.ListTopics(ctx, tp.name)
	require.NoError(tp.t, err)
	for ; offset*valueBytes < 2*diskBytes; offset += batchRecords {
		if err := tp.produceOnce(ctx, client, details[tp.name].ID, offset); err != nil {
			return offset, err
		}
	}
	return offset, nil
}

// produceOnce sends a bare request, because a producer would hide the error by retrying.
func (tp *topic) produceOnce(ctx context.Context, client *kgo.Client, topicID [16]byte, offset int64) error {
	records := make([]batch.Record, batchRecords)
	for i := range records {
		records[i] = batch.Record{Timestamp: time.Now().UnixMilli(), Value: valueAt(0, offset+int64(i))}
	}
	request := kmsg.NewPtrProduceRequest()
	request.Topics = []kmsg.ProduceRequestTopic{{
		Topic: tp.name, TopicID: topicID, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch.Build(records)}},
	}}
	response, err := client.Broker(1).RetriableRequest(ctx, request)
	if err != nil {
		return err
	}
	result := response.(*kmsg.ProduceResponse).Topics[0].Partitions[0]
	err = kerr.ErrorForCode(result.ErrorCode)
	if err != nil && result.ErrorMessage != nil {
		return fmt.Errorf("%s (%w)", *result.ErrorMessage, err)
	}
	return err
}

func mountSmallDisk(t *testing.T, b *harness.Broker) {
	t.Helper()
	if err := syscall.Mount("tmpfs", b.DataDir, "tmpfs", 0, fmt.Sprintf("size=%d", diskBytes)); err != nil {
		t.Skipf("this system does not allow mounting a tmpfs in a user namespace: %v", err)
	}
	t.Cleanup(func() {
		assert.NoError(t, b.Kill())
		assert.NoError(t, syscall.Unmount(b.DataDir, syscall.MNT_DETACH))
	})
}

// inMountNamespace reports whether this process may mount. If not, it runs the
// calling test again in new user and mount namespaces, which needs no
// privilege and leaves no mount behind, and adopts the outcome.
func inMountNamespace(t *testing.T) bool {
	t.Helper()
	const marker = "TEST_IN_MOUNT_NAMESPACE"
	if os.Getenv(marker) != "" {
		return true
	}
	self, err := os.Executable()
	require.NoError(t, err)
	child := harness.Command(t.Context(), self, "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env = append(child.Env, marker+"=1")
	child.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS
	child.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
	child.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	output, err := child.CombinedOutput()
	if child.Process == nil {
		t.Skipf("this system does not allow user namespaces: %v", err)
	}
	require.NoError(t, err, "%s", output)
	if strings.Contains(string(output), "--- SKIP") {
		t.Skipf("%s", output)
	}
	return false
}
