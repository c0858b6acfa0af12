package raftfsm

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/metadata"
)

// A starting broker does both at once.
func TestMeasuringTheStoreDoesNotDisturbReadingIt(t *testing.T) {
	t.Parallel()
	n := startFounder(t)
	var both sync.WaitGroup
	defer both.Wait()
	both.Go(func() {
		for range 500 {
			_, err := n.PendingBytes()
			assert.NoError(t, err)
		}
	})
	for range 500 {
		_, err := n.store.LastIndex()
		require.NoError(t, err)
	}
}

func TestAFewLargeEntriesMakeTheLogCompact(t *testing.T) {
	t.Parallel()
	n := startFounder(t)
	const entryBytes = 4 << 20
	config := &metadata.Config{Resource: metadata.Resource{Kind: metadata.BrokerResource}, Values: map[string]string{"key": strings.Repeat("v", entryBytes)}}
	for range compactAfterBytes / entryBytes {
		n.propose([]metadata.Record{{Config: config}})
	}
	require.Eventually(t, func() bool {
		first, err := n.store.db.FirstIndex()
		return err == nil && n.raft.LastIndex()-first <= fewTrailingLogs+1
	}, time.Minute, time.Millisecond)
	size, err := n.PendingBytes()
	require.NoError(t, err)
	require.InDelta(t, entryBytes+maxGrowthStep, size, 4096)
}
