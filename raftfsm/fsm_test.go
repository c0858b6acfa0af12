package raftfsm

import (
	"bytes"
	"context"
	"io"
	"slices"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

func brokerRecord(id int32) []metadata.Record {
	return []metadata.Record{{Broker: &metadata.Broker{ID: id}}}
}

func testFSM() (*fsm, *[]error) {
	failures := new([]error)
	return newFSM(new(notify.Signal), func(err error) { *failures = append(*failures, err) }), failures
}

func TestAnEntryTakesEffectOnlyInItsTermAndOnItsBase(t *testing.T) {
	f, failures := testFSM()
	apply := func(index, term uint64, e entry) any {
		return f.Apply(&raft.Log{Index: index, Term: term, Data: frame.Seal(e)})
	}
	require.Nil(t, apply(3, 5, entry{5, 0, brokerRecord(1)}))
	require.Equal(t, ErrStale, apply(4, 7, entry{5, 3, brokerRecord(2)}))
	require.Equal(t, ErrStale, apply(5, 7, entry{7, 0, brokerRecord(2)}))
	require.Nil(t, f.state.Load().image.Broker(2))
	require.Nil(t, apply(6, 7, entry{7, 3, brokerRecord(2)}))
	require.EqualValues(t, 6, f.state.Load().image.Version())
	require.Empty(t, *failures)
}

// The cluster has stayed at its level, so its operator may still go back to this binary.
func TestARaiseOfTheLevelThatWasRejectedIsPassedOver(t *testing.T) {
	f, failures := testFSM()
	raise := []any{metadata.Record{Cluster: &metadata.Cluster{Level: version.MaxLevel + 1}}, map[int]any{99: 1}}
	require.Equal(t, ErrStale, f.Apply(&raft.Log{Index: 2, Term: 2, Data: frame.Seal(proposal[[]any]{1, 0, raise})}))
	require.Empty(t, *failures)
}

func TestAnEntryThatCannotBeFollowedHaltsTheNode(t *testing.T) {
	flipped := frame.Seal(entry{1, 0, brokerRecord(1)})
	flipped[len(flipped)-1] ^= 1
	withRecord := func(record any) []byte { return frame.Seal(map[int]any{1: 1, 2: 0, 3: []any{record}}) }
	for name, test := range map[string]struct {
		data  []byte
		cause string
	}{
		"a flipped bit":      {flipped, "checksum"},
		"no bytes":           {nil, "checksum"},
		"an unknown record":  {withRecord(map[int]any{99: 1}), "newer release"},
		"an unknown field":   {withRecord(map[int]any{2: map[int]int{99: 1}}), "newer release"},
		"an empty record":    {withRecord(map[int]any{}), "no known type"},
		"two records in one": {withRecord(metadata.Record{Topic: &metadata.Topic{}, User: &metadata.User{}}), "no known type"},
		"an unknown state":   {withRecord(metadata.Record{Broker: &metadata.Broker{State: 3}}), "no known type"},
		"a higher level":     {withRecord(metadata.Record{Cluster: &metadata.Cluster{Level: version.MaxLevel + 1}}), "this binary supports"},
	} {
		t.Run(name, func(t *testing.T) {
			f, failures := testFSM()
			f.Apply(&raft.Log{Index: 2, Term: 1, Data: test.data})
			f.Apply(&raft.Log{Index: 3, Term: 1, Data: frame.Seal(entry{1, 0, brokerRecord(1)})})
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
		records = append(records, metadata.Record{Partition: &metadata.Partition{Key: metadata.TopicIDPartition{Partition: index}, Replicas: []int32{1}}})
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
	for _, corrupt := range [][]byte{nil, firstChunk, whole[:len(whole)-1], flipped} {
		f, failures := testFSM()
		require.Error(t, f.Restore(io.NopCloser(bytes.NewReader(corrupt))))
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
		f.Apply(&raft.Log{Index: index + 1, Data: frame.Seal(entry{0, index, brokerRecord(int32(index))})})
	}
	image, change, err := subscription.Next(t.Context())
	require.NoError(t, err)
	require.EqualValues(t, 2, image.Version())
	require.Equal(t, metadata.Delta{Brokers: map[int32]struct{}{0: {}, 1: {}}}, change)

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, _, err = subscription.Next(ended)
	require.ErrorIs(t, err, context.Canceled)
	subscription.Close()
	subscription.Close()
	_, _, err = subscription.Next(t.Context())
	require.ErrorIs(t, err, errClosed)
}
