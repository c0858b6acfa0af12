package internaltopic

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/config"
)

func TestEachTopicIsFoundByItsNameAndKeyType(t *testing.T) {
	for i := range registry {
		topic := &registry[i]
		require.Same(t, topic, Named(topic.Name))
		require.Same(t, topic, ForKeyType(topic.KeyType))
	}
	require.False(t, Is("__other"))
	require.Nil(t, ForKeyType(-1))
}

func TestConfigsFollowTheSettings(t *testing.T) {
	settings, err := config.Load(config.Sources{Overrides: map[string]string{
		"offsets.topic.segment.bytes": "2000000", "transaction.state.log.min.isr": "3",
	}})
	require.NoError(t, err)
	require.Equal(t, map[string]string{"compression.type": "producer", "segment.bytes": "2000000"}, Named(Offsets).Configs(settings))
	require.Equal(t, map[string]string{
		"compression.type": "producer", "segment.bytes": "104857600",
		"flush.messages": "1", "unclean.leader.election.enable": "false", "min.insync.replicas": "3",
	}, Named(Transactions).Configs(settings))
}
