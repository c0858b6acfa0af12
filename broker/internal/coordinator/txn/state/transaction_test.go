package state

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/internal/testutil/golden"
)

var (
	inputs = Inputs{Now: 1000, NewProducerID: 99}
	some   = []TopicPartition{{"t", 0}}
)

func inState(state kmsg.TransactionState) *Transaction {
	t := &Transaction{Producer: Producer{1, 5}, Previous: Producer{1, 4}, NextProducerID: -1, TimeoutMs: 100, State: state, Started: 900, Updated: 900}
	if state == Ongoing || t.IsPrepared() {
		t.Partitions = some
	}
	return t
}

func TestEndingInEachState(t *testing.T) {
	// The outcomes of abort and commit, from the current epoch and then from the one before.
	const ends, repeats, invalid, fenced, busy = "ends", "repeats", "invalid", "fenced", "busy"
	for state, want := range map[kmsg.TransactionState][2][4]string{
		Empty:          {{invalid, invalid, fenced, fenced}, {ends, invalid, fenced, fenced}},
		Ongoing:        {{ends, ends, fenced, fenced}, {ends, ends, fenced, fenced}},
		PrepareCommit:  {{invalid, repeats, fenced, fenced}, {busy, busy, invalid, repeats}},
		PrepareAbort:   {{repeats, invalid, fenced, fenced}, {busy, busy, repeats, fenced}},
		CompleteCommit: {{invalid, repeats, fenced, fenced}, {ends, invalid, invalid, repeats}},
		CompleteAbort:  {{repeats, invalid, fenced, fenced}, {ends, invalid, repeats, fenced}},
	} {
		before := inState(state)
		for version, end := range []func(Inputs, Producer, bool) (*Transaction, error){before.EndV1, before.EndV2} {
			var got [4]string
			for i := range got {
				next, err := end(inputs, Producer{1, int16(5 - i/2)}, i%2 == 1)
				switch {
				case errors.Is(err, kerr.InvalidTxnState):
					got[i] = invalid
				case errors.Is(err, kerr.ProducerFenced):
					got[i] = fenced
				case errors.Is(err, kerr.ConcurrentTransactions):
					got[i] = busy
				case err == nil && next == before:
					got[i] = repeats
				case err == nil && next.IsPrepared() && next.Marker(0).Commit == (i%2 == 1) && next.ClientProducer() == Producer{1, int16(5 + version)}:
					got[i] = ends
				}
			}
			require.Equal(t, want[version], got, "%s, protocol %d", state, version+1)
		}
	}
}

func TestANewProducerAbortsAndFencesTheOld(t *testing.T) {
	old := Producer{1, 5}
	aborting, err := inState(Ongoing).InitProducerID(inputs, NoProducer, 50)
	require.ErrorIs(t, err, kerr.ConcurrentTransactions)
	require.Equal(t, PrepareAbort, aborting.State)
	require.Greater(t, aborting.Marker(0).ProducerEpoch, old.Epoch)
	aborted := aborting.Complete(inputs)
	started, err := aborted.InitProducerID(inputs, NoProducer, 50)
	require.NoError(t, err)
	for _, state := range []*Transaction{aborting, aborted, started} {
		_, initErr := state.InitProducerID(inputs, old, 50)
		_, addErr := state.AddPartitions(inputs, old, some)
		_, endErr := state.EndV2(inputs, old, false)
		for _, err := range []error{initErr, addErr, endErr, state.Verify(old, some[0])} {
			require.ErrorIs(t, err, kerr.ProducerFenced)
		}
	}
}

func TestInitWithAClaimIsSafeToRepeat(t *testing.T) {
	first, err := inState(CompleteAbort).InitProducerID(inputs, Producer{1, 5}, 50)
	require.NoError(t, err)
	again, err := first.InitProducerID(inputs, Producer{1, 5}, 50)
	require.NoError(t, err)
	require.Same(t, first, again)
	require.Equal(t, Producer{1, 6}, again.ClientProducer())
}

func TestATimedOutProducerCannotCommitButMayStartAgain(t *testing.T) {
	open := inState(Ongoing)
	same, _ := open.AbortIfTimedOut(inputs)
	require.Same(t, open, same)
	aborting, err := open.AbortIfTimedOut(Inputs{Now: 1001})
	require.NoError(t, err)
	aborted := aborting.Complete(inputs)
	_, err = aborted.EndV1(inputs, open.Producer, true)
	require.ErrorIs(t, err, kerr.ProducerFenced)
	_, err = aborted.EndV2(inputs, open.Producer, true)
	require.ErrorIs(t, err, kerr.ProducerFenced)
	resumed, err := aborted.InitProducerID(inputs, open.Producer, 100)
	require.NoError(t, err)
	require.Equal(t, Producer{1, 6}, resumed.ClientProducer())
}

func TestOnlyAnAddedPartitionOfAnOpenTransactionIsVerified(t *testing.T) {
	require.NoError(t, inState(Ongoing).Verify(Producer{1, 5}, some[0]))
	require.ErrorIs(t, inState(Ongoing).Verify(Producer{1, 5}, TopicPartition{"t", 1}), kerr.TransactionAbortable)
	require.ErrorIs(t, inState(CompleteCommit).Verify(Producer{1, 5}, some[0]), kerr.TransactionAbortable)
	require.ErrorIs(t, inState(Ongoing).Verify(Producer{2, 5}, some[0]), kerr.InvalidProducerIDMapping)
	require.ErrorIs(t, (*Transaction)(nil).Verify(Producer{1, 5}, some[0]), kerr.InvalidProducerIDMapping)
}

// Any client's request may come again at any time, and the clock may go backwards.
func TestLateRequestsNeverTouchALaterTransaction(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		now := inState(Empty)
		now.Previous, now.Producer.Epoch = NoProducer, rapid.SampledFrom([]int16{0, math.MaxInt16 - 3}).Draw(t, "epoch")
		known, spare := []Producer{now.ClientProducer()}, int64(100)
		var owner Producer
		decided := map[Producer]bool{}
		for range 60 {
			from := rapid.SampledFrom(known[max(0, len(known)-3):]).Draw(t, "from")
			spare++
			in, before := Inputs{Now: rapid.Int64Range(900, 1100).Draw(t, "now"), NewProducerID: spare}, now
			switch action := rapid.IntRange(0, 6).Draw(t, "action"); action {
			case 0:
				now, _ = now.InitProducerID(in, rapid.SampledFrom([]Producer{from, NoProducer}).Draw(t, "claim"), 100)
			case 1, 2:
				if now, _ = now.AddPartitions(in, from, []TopicPartition{{"t", int32(spare % 3)}}); before.State != Ongoing && now.State == Ongoing {
					owner = from
					require.False(t, decided[owner], "an epoch has at most one transaction")
				}
			case 3, 4:
				if now, _ = now.EndV2(in, from, action == 3); before.State == Ongoing && now != before {
					require.Equal(t, owner, from)
				}
			case 5:
				now, _ = now.AbortIfTimedOut(in)
			case 6:
				if now.IsPrepared() {
					now = now.Complete(in)
				}
			}
			if now.IsPrepared() && !before.IsPrepared() {
				decided[before.Producer] = true
				require.Greater(t, now.Marker(0).Timestamp, before.Updated)
				require.Equal(t, before.Producer.ID, now.Marker(0).ProducerID)
				require.Equal(t, before.Partitions, now.Partitions)
			}
			require.GreaterOrEqual(t, now.Updated, before.Updated)
			require.Less(t, now.ClientProducer().Epoch, int16(math.MaxInt16))
			if now.ClientProducer() != before.ClientProducer() {
				require.NotContains(t, known, now.ClientProducer())
				known = append(known, now.ClientProducer())
			}
			id, stored, err := Decode(Encode("id", now, 0))
			require.NoError(t, err)
			require.Equal(t, "id", id)
			require.Equal(t, now, stored)
		}
	})
}

func TestLevel1RecordsKeepTheirBytes(t *testing.T) {
	var data []byte
	for _, stored := range []*Transaction{
		{Producer: Producer{1, 2}, Previous: NoProducer, NextProducerID: -1, TimeoutMs: 3, State: Ongoing, Started: 4, Updated: 5, Partitions: []TopicPartition{{"t", 6}}},
		{Producer: Producer{1, 2}, Previous: Producer{7, 8}, NextProducerID: 9, State: CompleteAbort},
	} {
		record := Encode("id", stored, 0)
		data = slices.Concat(data, record.Key, record.Value)
	}
	golden.Bytes(t, "level1", data)
}
