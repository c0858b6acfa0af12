package access

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestALongNameIsNotCopiedForEachCombination(t *testing.T) {
	one, many, long := []string{"a"}, slices.Repeat([]string{"a"}, maxCombinations), []string{strings.Repeat("a", 1000)}
	for _, s := range []Selection{
		{Principals: long, Topics: many},
		{Principals: many, Groups: long},
		{Principals: many, Hosts: long, Cluster: true},
		{Principals: one, Hosts: many, TransactionalIDs: long},
	} {
		_, err := s.Filters(AsJSON)
		require.ErrorContains(t, err, "bytes together")
	}
	filters, err := Selection{Principals: []string{long[0][:500]}, Topics: many}.Filters(AsJSON)
	require.NoError(t, err)
	require.Len(t, filters, maxCombinations)
}
