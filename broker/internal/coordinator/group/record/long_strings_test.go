package record

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/topology"
)

// A record that could not be read back would keep every group of its partition from loading.
func TestAStringTooLongForTheProtocolIsStoredWhole(t *testing.T) {
	long := strings.Repeat("x", 40_000)
	consumer := Member{RackID: long, Topics: []string{long}, Regex: long, Principal: "User:a", PrincipalGroups: []string{long}}
	require.Equal(t, consumer, Consumer.Member.Copy(consumer))
	share := Member{Topics: []string{long}}
	require.Equal(t, share, Share.Member.Copy(share))
	streams := Member{ProcessID: long, Endpoint: Endpoint{Host: long}, ClientTags: []ClientTag{{long, long}}}
	require.Equal(t, streams, Streams.Member.Copy(streams))
	configured := topology.Topology{Subtopologies: []topology.Subtopology{
		{StateChangelogTopics: []kmsg.TopicInfo{{Topic: long, Configs: []kmsg.TopicInfoConfig{{Key: long, Value: long}}}}},
	}}
	require.Equal(t, configured, StreamsTopology.Copy(configured))
}
