package config

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestKafkasReplicaSelectorsAreUnderstoodAndOthersRefused(t *testing.T) {
	load := func(class string) (*Settings, error) {
		return Load(Sources{Overrides: map[string]string{"replica.selector.class": class}})
	}
	for class, byRack := range map[string]bool{
		rackAwareSelector: true, "RackAwareReplicaSelector": true, selectorPackage + "LeaderSelector": false, "LeaderSelector": false, "": false,
	} {
		settings, err := load(class)
		require.NoError(t, err)
		require.Equal(t, byRack, ReadsByRack.Get(settings), class)
	}
	_, err := load("com.example.RackAwareReplicaSelector")
	require.ErrorContains(t, err, "LeaderSelector")
}
