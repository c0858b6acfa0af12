package coordinator

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPartitionForIsJavasHash(t *testing.T) {
	for group, want := range map[string]int32{
		"": 0, "a": 97 % 50, "hello": 99162322 % 50, "Hello World": 862545276 % 50, // the last is negative
		"polygenelubricants": 0, // the lowest int32
		"😀":                  (0xD83D*31 + 0xDE00) % 50,
	} {
		require.Equal(t, want, partitionFor(group, 50), group)
	}
}
