package integration_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/internaltopic"
)

// makeUndecodable stops a broker, and gives an unknown type to the first record of an internal topic's partition 0, which
// must be about key. The checksum stays right, so the log is not corrupt.
func (c *cluster) makeUndecodable(id int32, topic, key string) {
	c.t.Helper()
	c.stop(id)
	path := filepath.Join(c.settings[id]["log.dirs"], topic+"-0", "00000000000000000000.log")
	data, err := os.ReadFile(path)
	require.NoError(c.t, err)
	first, _, err := batch.Next(data)
	require.NoError(c.t, err)
	const checksumAt = 17
	first[bytes.Index(first, []byte(key))-3] = 99 // The key's text follows its type and its length.
	binary.BigEndian.PutUint32(first[checksumAt:], crc32.Checksum(first[checksumAt+crc32.Size:], frame.Castagnoli))
	require.NoError(c.t, os.WriteFile(path, data, 0o600))
}

func TestHealthNamesTheCoordinatorsThatCannotLoadOnAnyBroker(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, "offsets.topic.num.partitions=1", "offsets.topic.replication.factor=1",
		"transaction.state.log.num.partitions=1", "transaction.state.log.replication.factor=1")
	o := c.adminClient()
	c.createTopic("t", 1)
	o.commit("some-key")
	_, _, err := c.client(kgo.TransactionalID("some-key")).ProducerID(testContext(t))
	require.NoError(t, err)
	for _, topic := range []string{internaltopic.Offsets, internaltopic.Transactions} {
		leader := o.partitions(topic)[0].Replicas[0]
		c.makeUndecodable(leader, topic, "some-key")
		c.start(leader)
		c.api(leader%3 + 1).awaitVerdict(fmt.Sprintf("broker %d cannot load 1 partition(s) of %s", leader, topic))
	}
}

func TestHealthNamesTheDeadLettersThatWaitOnAnotherBroker(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	c.adminClient().createOn("q", []int32{1})
	kafka := kadm.NewClient(c.client(freshMetadata))
	topics, err := kafka.ListTopics(testContext(t), "q")
	require.NoError(t, err)
	q := &queue{cluster: c, name: "q", id: topics["q"].ID, admin: kafka}
	a := q.reset(0).configure("errors.deadletterqueue.topic.name=dlq.q").fill(1).member("a")
	a.requireFetch(1, "0-0#1")
	a.ack(0, 0, ackReject)
	c.api(2).awaitVerdict("there is no topic dlq.q")
}
