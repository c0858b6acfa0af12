package config

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestGivenShowsWhatTheUserAsksForEvenIfItIsRefused(t *testing.T) {
	sources := Sources{
		Environment: []string{
			"KAFKA_PROCESS_ROLES=controller", "KAFKA_BROKER_RACK=${env:ZONE}", "ZONE=a", "KAFKA_NODE_ID=1", "IKADA_NODE_ID=2", "IKADA_IMAGE_LOG_DIRS=/data",
		},
	}
	_, err := Load(sources)
	require.Error(t, err)
	given, err := sources.Given()
	require.NoError(t, err)
	require.Equal(t, map[string]string{"process.roles": "controller", "broker.rack": "a", "node.id": "2"}, given)
}
