//go:build compat

package tools_test

import (
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/test/compat/internal/testbed"
)

func streamsGroups(s *shell) {
	const tool, group, changelog = "kafka-streams-groups", "counter", "counter-counts-changelog"
	topic := s.Topic(s.t, 1, nil)
	s.fill(topic, 10)
	var committed kadm.Offsets
	committed.AddOffset(topic, 0, 1, -1)
	require.NoError(s.t, s.Admin.CommitAllOffsets(s.t.Context(), group, committed))
	// The member sends no heartbeats, so it joins anew for each command that needs it.
	running := func(args ...string) output {
		defer s.JoinStreamsGroup(s.t, group, topic, changelog).Leave()
		return s.run(tool, args...)
	}
	running("--list", "--state").has("counter Stable")
	running("--describe", "--group", group, "--members").has(`counter thread process kgo ACTIVE: 0:\[0\];`)
	running("--describe", "--group", group, "--state").has(`counter 127.0.0.1:\d+ \(\d\) sticky Stable 1`)
	s.run(tool, "--reset-offsets", "--group", group, "--input-topic", topic, "--to-offset", "4", "--execute").has("counter %s 0 4", topic)
	running("--describe", "--group", group, "--offsets").has("counter %s 0 6", topic)
	s.run(tool, "--delete-offsets", "--group", group, "--input-topic", topic).has("%s 0 Successful", topic)
	s.run(tool, "--delete", "--group", group, "--delete-all-internal-topics").has(`Deletion of requested streams groups \('counter'\) was successful.`)
	testbed.Eventually(s.t, func(c *assert.CollectT) {
		topics, err := s.Admin.ListTopics(s.t.Context())
		require.NoError(c, err)
		assert.NotContains(c, topics.Names(), changelog)
	})
}
