//go:build compat

package tools_test

import (
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func shareGroups(s *shell) {
	const group, tool = "workers", "kafka-share-groups"
	topic := s.Topic(s.t, 1, nil)
	s.fill(topic, 10)
	consume := func(count string, args ...string) output {
		return s.run("kafka-console-share-consumer", append(args, "--topic", topic, "--group", group, "--max-messages", count,
			"--command-property", "share.acquire.mode=record_limit", "--command-property", "max.poll.records="+count)...)
	}
	s.run(tool, "--reset-offsets", "--group", group, "--topic", topic, "--to-earliest", "--execute").has("workers %s 0 0", topic)
	consume("2").is("record-0", "record-1")
	s.run(tool, "--describe", "--group", group).has("workers %s 0 2 8", topic)
	consume("1", "--release").is("record-2")
	consume("1", "--reject").is("record-2")
	s.run(tool, "--describe", "--group", group, "--verbose").has(`workers %s 0 \d+ 3 7`, topic)
	s.run(tool, "--list", "--state").has("workers Empty")
	s.run(tool, "--delete-offsets", "--group", group, "--topic", topic).has("%s Successful", topic)
	s.run(tool, "--delete", "--group", group).is("Deletion of requested share groups ('workers') was successful.")
	left, err := s.Admin.ListGroups(s.t.Context())
	require.NoError(s.t, err)
	assert.NotContains(s.t, left, group)
}
