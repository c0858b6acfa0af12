package settings

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/internal/config"
)

// checkDeadLetterTopic says why the brokers would not write to a group's dead-letter topic. It passes over
// the settings that the user may not read.
func checkDeadLetterTopic(ctx context.Context, c *client.Client, name string) error {
	if name == "" {
		return nil
	}
	unusable := func(format string, args ...any) error {
		return fmt.Errorf("the dead-letter topic %q cannot be used, so rejected records will hold up their partitions: %s", name, fmt.Sprintf(format, args...))
	}
	brokers, _ := resource{describe: func(ctx context.Context) (kadm.ResourceConfigs, error) { return describeCluster(ctx, c.Admin) }}.read(ctx)
	if prefix := valueOf(brokers, config.DeadLetterPrefixKey); !strings.HasPrefix(name, prefix) {
		return unusable("its name must start with %q (%s)", prefix, config.DeadLetterPrefixKey)
	}
	described, err := c.Admin.DescribeTopicConfigs(ctx, name)
	if err == nil && len(described) == 1 && errors.Is(described[0].Err, kerr.UnknownTopicOrPartition) && valueOf(brokers, config.DeadLetterAutoCreateKey) != "true" {
		return unusable("it does not exist; run 'ikada topic create %s --config %s=true'", name, config.DeadLetterQueueKey)
	}
	topic, unreadable := resource{describe: func(context.Context) (kadm.ResourceConfigs, error) { return described, err }}.read(ctx)
	if unreadable == nil && valueOf(topic, config.DeadLetterQueueKey) != "true" {
		return unusable("it is not enabled for that; run 'ikada topic config %s %s=true'", name, config.DeadLetterQueueKey)
	}
	return nil
}

// valueOf is empty for a setting that is absent or null.
func valueOf(inForce map[string]kadm.Config, key string) string { return orEmpty(inForce[key].Value) }
