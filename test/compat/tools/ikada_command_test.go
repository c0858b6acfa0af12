//go:build compat

package tools_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/test/compat/internal/testbed"
	"github.com/ikada-io/ikada/test/internal/harness"
)

func TestTheIkadaCommandWorksWithApacheKafka(t *testing.T) {
	t.Parallel()
	kafka := harness.Run(t, harness.Options{System: harness.Kafka, Brokers: 1, Settings: map[string]string{"offsets.topic.num.partitions": "1"}})
	binary, err := harness.IkadaBinary()
	require.NoError(t, err)
	run := func(t require.TestingT, input string, args ...string) string {
		command := harness.Command(context.Background(), binary, append(args, "-b", kafka.Bootstrap())...)
		var problems strings.Builder
		command.Stdin, command.Stderr = strings.NewReader(input), &problems
		output, err := command.Output()
		require.NoError(t, err, "%s: %s", args, &problems)
		return string(output)
	}
	ikada := func(line string) string { return run(t, "", strings.Fields(line)...) }

	ikada("topic create orders --config retention.ms=2d")
	// Kafka answers before its broker has the topic.
	testbed.Eventually(t, func(c *assert.CollectT) { assert.Contains(c, run(c, "", "topic", "config", "orders"), "172800000") })
	run(t, "plank\nrope\nsail\n", "produce", "orders")
	assert.Equal(t, "rope\n", ikada("consume orders --grep rope --until end"))
	assert.Regexp(t, `orders +1 +1 +\S+ +\d+B`, ikada("topic list"))

	ikada("group seek billing --topic orders --to 1")
	exported := filepath.Join(t.TempDir(), "offsets.json")
	require.NoError(t, os.WriteFile(exported, []byte(ikada("group offsets export billing")), 0o600))
	run(t, "", "group", "offsets", "import", "copy", exported)
	assert.Regexp(t, `orders +0 +1 +3 +2`, ikada("group describe copy"))
	assert.Regexp(t, `billing .* 2\b.*\ncopy .* 2\b`, ikada("group list"))
	ikada("group offsets delete copy --topic orders")

	ikada("topic trim orders --before 2")
	assert.Equal(t, "sail\n", ikada("consume orders --until end"))
	ikada("topic delete orders")
}
