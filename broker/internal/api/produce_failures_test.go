package api

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestFailuresOfNamesThatNoTopicCanHaveAreNotKept(t *testing.T) {
	var spreading pipelineFailures
	var attempts expectedRetries
	for _, topic := range []string{"orders", strings.Repeat("x", 250)} {
		w := &partitionWrite{topic: topic, result: new(kmsg.ProduceResponseTopicPartition)}
		spreading.record(0, w, kerr.UnknownTopicOrPartition, 100)
		attempts.failed(w, kerr.UnknownTopicOrPartition)
	}
	require.Len(t, spreading.byPartition, 1)
	require.Len(t, attempts, 1)
}
