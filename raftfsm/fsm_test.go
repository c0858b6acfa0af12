package raftfsm

import (
	"bytes"
	"context"
	"encoding/hex"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

// everyRecord sets every field of level 1.
func everyRecord() []metadata.Record {
	id := metadata.TopicID{1}
	return []metadata.Record{
		{Cluster: &metadata.Cluster{ID: "k", Level: 1, Founders: 3, NextProducerID: 1000}},
		{Broker: &metadata.Broker{
			ID: 1, Node: "n", Epoch: 2, Incarnation: "i", State: metadata.Live, Rack: "r", MinLevel: 1, MaxLevel: 1, Build: "b",
			Endpoints: []metadata.Endpoint{{Listener: "PLAINTEXT", Host: "h", Port: 9092}},
		}},
		{Topic: &metadata.Topic{ID: id, Name: "t", PartitionCount: 2}},
		{Partition: &metadata.Partition{
			Key: metadata.PartitionKey{Topic: id, Index: 1}, Replicas: []int32{1, 2}, Leader: 1, LeaderEpoch: 3, Epoch: 4,
			ISR: []int32{1}, Eligible: []int32{2}, MinISR: 2,
		}},
		{Config: &metadata.Config{Resource: metadata.Resource{Kind: metadata.TopicResource, Name: "t"}, Values: map[string]string{"a": "1", "b": "2"}}},
		{DeletedTopic: &metadata.DeletedTopic{ID: metadata.TopicID{2}, Name: "u", Pending: []int32{2}}},
		{User: &metadata.User{Name: "a", Credentials: []metadata.Credential{
			{Mechanism: metadata.ScramSHA512, Iterations: 4096, Salt: []byte{1}, StoredKey: []byte{2}, ServerKey: []byte{3}},
		}}},
		{AccessList: &metadata.AccessList{
			Pattern: metadata.Pattern{Type: 2, Prefixed: true, Name: "t"}, Rules: []metadata.Rule{{Principal: "User:a", Host: "*", Operation: 3, Deny: true}},
		}},
	}
}

func brokerRecord(id int32) []metadata.Record {
	return []metadata.Record{{Broker: &metadata.Broker{ID: id}}}
}

func sealed(t *testing.T, value any) []byte {
	data, err := seal(value)
	require.NoError(t, err)
	return data
}

func testFSM() (*fsm, *[]error) {
	failures := new([]error)
	return newFSM(new(notify.Signal), func(err error) { *failures = append(*failures, err) }), failures
}

func TestLevel1EntriesKeepTheirBytes(t *testing.T) {
	text, err := os.ReadFile("testdata/level1-entry.hex")
	require.NoError(t, err)
	golden, err := hex.DecodeString(strings.Join(strings.Fields(string(text)), ""))
	require.NoError(t, err)
	want := entry{Term: 5, Base: 7, Records: everyRecord()}
	require.Equal(t, hex.EncodeToString(golden), hex.EncodeToString(sealed(t, want)))
	var decoded entry
	require.NoError(t, unseal(golden, &decoded))
	require.Equal(t, want, decoded)
}

func TestAnEntryTakesEffectOnlyInItsTermAndOnItsBase(t *testing.T) {
	f, failures := testFSM()
	apply := func(index, term uint64, e entry) any {
		return f.Apply(&raft.Log{Index: index, Term: term, Data: sealed(t, e)})
	}
	require.Nil(t, apply(3, 5, entry{5, 0, brokerRecord(1)}))
	require.Equal(t, ErrStale, apply(4, 7, entry{5, 3, brokerRecord(2)}))
	require.Equal(t, ErrStale, apply(5, 7, entry{7, 0, brokerRecord(2)}))
	require.Nil(t, f.state.Load().image.Broker(2))
	require.Nil(t, apply(6, 7, entry{7, 3, brokerRecord(2)}))
	require.EqualValues(t, 6, f.state.Load().image.Version())
	require.Empty(t, *failures)
}

func TestAnEntryThatCannotBeFollowedHaltsTheNode(t *testing.T) {
	flipped := sealed(t, entry{1, 0, brokerRecord(1)})
	flipped[len(flipped)-1] ^= 1
	withRecord := func(record any) []byte { return sealed(t, map[int]any{1: 1, 2: 0, 3: []any{record}}) }
	for name, test := range map[string]struct {
		data  []byte
		cause string
	}{
		"a flipped bit":     {flipped, "checksum"},
		"no bytes":          {nil, "checksum"},
		"an unknown record": {withRecord(map[int]any{99: 1}), "newer release"},
		"an unknown field":  {withRecord(map[int]any{2: map[int]int{99: 1}}), "newer release"},
		"an empty record":   {withRecord(map[int]any{}), "no known type"},
		"a higher level":    {withRecord(metadata.Record{Cluster: &metadata.Cluster{Level: metadata.MaxLevel + 1}}), "this binary supports"},
	} {
		t.Run(name, func(t *testing.T) {
			f, failures := testFSM()
			f.Apply(&raft.Log{Index: 2, Term: 1, Data: test.data})
			f.Apply(&raft.Log{Index: 3, Term: 1, Data: sealed(t, entry{1, 0, brokerRecord(1)})})
			require.Len(t, *failures, 1)
			require.ErrorContains(t, (*failures)[0], "entry 2")
			require.ErrorContains(t, (*failures)[0], test.cause)
			require.Zero(t, f.state.Load().image.Version())
			_, err := f.Snapshot()
			require.Error(t, err)
		})
	}
}

func TestASnapshotIsRestoredWholeOrNotAtAll(t *testing.T) {
	records := everyRecord()
	for index := range int32(2*chunkItems + 1) {
		records = append(records, metadata.Record{Partition: &metadata.Partition{Key: metadata.PartitionKey{Index: index}, Replicas: []int32{1}}})
	}
	image, _ := metadata.NewImage().Apply(9, records)
	var written bytes.Buffer
	require.NoError(t, (&state{image, 4}).write(&written))
	whole := written.Bytes()

	f, _ := testFSM()
	require.NoError(t, f.Restore(io.NopCloser(bytes.NewReader(whole))))
	require.Equal(t, Progress{9, 4}, f.state.Load().progress())
	require.Equal(t, slices.Collect(image.Records()), slices.Collect(f.state.Load().image.Records()))

	flipped := slices.Clone(whole)
	flipped[len(whole)/2] ^= 1
	firstChunk := whole[:4+int(whole[2])<<8+int(whole[3])]
	for _, damaged := range [][]byte{nil, firstChunk, whole[:len(whole)-1], flipped} {
		f, failures := testFSM()
		require.Error(t, f.Restore(io.NopCloser(bytes.NewReader(damaged))))
		require.Len(t, *failures, 1)
		require.Zero(t, f.state.Load().image.PartitionCount())
	}
}

func TestASubscriptionCoalescesChanges(t *testing.T) {
	f, _ := testFSM()
	subscription := (&Log{fsm: f, ctx: t.Context()}).Subscribe()
	_, change, err := subscription.Next(t.Context())
	require.NoError(t, err)
	require.True(t, change.All)

	for index := range uint64(2) {
		f.Apply(&raft.Log{Index: index + 1, Data: sealed(t, entry{0, index, brokerRecord(int32(index))})})
	}
	image, change, err := subscription.Next(t.Context())
	require.NoError(t, err)
	require.EqualValues(t, 2, image.Version())
	require.Equal(t, metadata.Change{Brokers: map[int32]struct{}{0: {}, 1: {}}}, change)

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, _, err = subscription.Next(ended)
	require.ErrorIs(t, err, context.Canceled)
	subscription.Close()
	subscription.Close()
	_, _, err = subscription.Next(t.Context())
	require.ErrorIs(t, err, ErrClosed)
}
