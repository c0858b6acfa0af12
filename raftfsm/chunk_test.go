package raftfsm

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/metadata"
)

func TestLongListsOfRulesDoNotShareAChunk(t *testing.T) {
	const lists = 5
	var records []metadata.Record
	for i := range lists {
		records = append(records, metadata.Record{AccessList: &metadata.AccessList{
			Pattern: metadata.ResourcePattern{Name: fmt.Sprint(i)}, Entries: make([]metadata.ACLEntry, chunkItems),
		}})
	}
	image, _ := metadata.NewImage().Apply(1, records)
	var snapshot bytes.Buffer
	require.NoError(t, (&state{image: image}).write(&snapshot))
	chunks := 0
	for ; snapshot.Len() > 0; chunks++ {
		require.NoError(t, frame.Read(&snapshot, frame.MaxBytes, new([]byte)))
	}
	require.GreaterOrEqual(t, chunks, lists)
}
