package replication_test

import (
	"io"
	"net"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/testutil/testbatch"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication/internal/stream"
	"github.com/ikada-io/ikada/replication/replicatest"
)

var followed = &metadata.Partition{
	Key: metadata.TopicIDPartition{Topic: metadata.TopicID{1}}, Replicas: []int32{1, 2}, Leader: 2, LeaderEpoch: 3, ISR: []int32{2}, MinISR: 1,
}

func encodeResponse(response stream.PartitionResponse, payload []byte) []byte {
	response.Key, response.LeaderEpoch, response.PayloadSize = followed.Key, followed.LeaderEpoch, int32(len(payload))
	return append(response.Append(kbin.AppendInt32(nil, 1)), payload...)
}

// follow sends a follower each message once it has dealt with the one before, and returns its batches.
func follow(t *testing.T, leaderLevel int32, messages ...[]byte) (batches []batch.Batch) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		defer ours.Close()
		conns := make(chan net.Conn, 1)
		conns <- theirs
		go func() { _, _ = io.Copy(io.Discard, ours) }()
		replica := replicatest.Start(t, followed, leaderLevel, conns)
		for _, message := range messages {
			_, _ = ours.Write(testbatch.Reseal(message)) // The follower may have hung up.
			synctest.Wait()
		}
		batches = replica.StopAndCheck()
	})
	return batches
}

var firstResponse = encodeResponse(stream.PartitionResponse{HighWatermark: 3, EpochStartOffset: 4, CleanedOffset: -1}, testbatch.Sample(0, 1))

// FuzzResponses speaks for a follower's leader, with valid checksums. Whatever it says, the follower's directory
// does not fail, and its log stays sound through a restart.
func FuzzResponses(f *testing.F) {
	next := testbatch.Sample(4, 3)
	for kind := range stream.Piece + 1 {
		for _, payload := range [][]byte{nil, next, next[:30]} {
			response := stream.PartitionResponse{Kind: kind, HighWatermark: 6, LogStartOffset: 2, EpochStartOffset: 4, DivergingEpoch: 1, EndOffset: 4}
			last := stream.PartitionResponse{HighWatermark: 8, EpochStartOffset: 4, EndOffset: 4, MustFlush: true}
			f.Add(kind%2 == 0, encodeResponse(response, payload), encodeResponse(last, next[len(payload)%len(next):]))
		}
	}
	f.Fuzz(func(t *testing.T, older bool, second, third []byte) {
		level := version.MaxLevel
		if older {
			level = 1
		}
		follow(t, level, firstResponse, second, third)
	})
}

func TestTheFuzzedResponsesReachTheLog(t *testing.T) {
	require.EqualValues(t, testbatch.Sample(0, 1), slices.Concat(follow(t, version.MaxLevel, firstResponse)...))
}
