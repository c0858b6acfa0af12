//go:build compat

package tools_test

import (
	"context"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/compat/internal/testbed"
)

const groupsTool = "kafka-consumer-groups"

func groupOffsets(s *shell) {
	const group = "readers"
	topic := s.Topic(s.t, 1, nil)
	s.fill(topic, 10)
	consume := func() output {
		return s.run("kafka-console-consumer", "--topic", topic, "--group", group, "--from-beginning", "--max-messages", "2",
			"--command-property", "group.protocol=consumer")
	}
	consume().is("record-0", "record-1")
	s.run(groupsTool, "--describe", "--group", group).has("readers %s 0 2 10 8 - - -", topic)
	s.run(groupsTool, "--reset-offsets", "--group", group, "--topic", topic, "--shift-by", "5", "--execute").has("readers %s 0 7", topic)
	consume().is("record-7", "record-8")
	s.run(groupsTool, "--delete-offsets", "--group", group, "--topic", topic).has("%s 0 Successful", topic)
	s.run(groupsTool, "--delete", "--group", group).is("Deletion of requested consumer groups ('readers') was successful.")
	left, err := s.Admin.ListGroups(s.t.Context())
	require.NoError(s.t, err)
	assert.NotContains(s.t, left, group)
}

func groupMembers(s *shell) {
	const group = "watchers"
	topic := s.Topic(s.t, 2, nil)
	s.fill(topic, 1)
	member := s.Client(s.t, kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.ClientID("watcher"), kgo.Balancers(kgo.RangeBalancer()))
	ctx, cancel := context.WithTimeout(s.t.Context(), testbed.Timeout)
	defer cancel()
	require.NoError(s.t, member.PollFetches(ctx).Err())
	s.run(groupsTool, "--list", "--state", "--type").has("watchers Classic Stable")
	s.run(groupsTool, "--describe", "--group", group, "--state").has(`watchers 127.0.0.1:\d+ \(\d\) range Stable 1`)
	s.run(groupsTool, "--describe", "--group", group, "--members", "--verbose").
		has(`watchers watcher-\S+ /127.0.0.1 watcher 2 .*%s:0,1.*`, topic)
}
