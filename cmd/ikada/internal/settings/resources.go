package settings

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/internal/operations"
)

// resource is a topic, a group, a broker or the cluster, as something that has settings.
type resource struct {
	name string
	// source marks the resource's own overrides.
	source kmsg.ConfigSource
	// describe may give several lists, of which a later one prevails.
	describe func(context.Context) (kadm.ResourceConfigs, error)
	alter    func(context.Context, []kadm.AlterConfig) (kadm.AlterConfigsResponses, error)
	// warnings, unless it is nil, says why the settings in force may not do what their author expects.
	warnings func(context.Context, map[string]kadm.Config) error
}

func (o resource) read(ctx context.Context) (map[string]kadm.Config, error) {
	resources, err := o.describe(ctx)
	inForce := map[string]kadm.Config{}
	for _, resource := range resources {
		err = cmp.Or(err, operations.BrokerError(resource.Err, resource.ErrMessage))
		for _, config := range resource.Configs {
			inForce[config.Key] = config
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot get the settings of %s: %w", o.name, err)
	}
	return inForce, nil
}

// overrides says whether the resource has set a setting by this very name. A broker gives the same
// source for each of a setting's names, such as log.retention.ms and log.retention.hours.
func (o resource) overrides(config kadm.Config) bool {
	own := func(s kadm.ConfigSynonym) bool { return s.Source == o.source && s.Key == config.Key }
	return config.Source == o.source && (len(config.Synonyms) == 0 || slices.ContainsFunc(config.Synonyms, own))
}

// Topic is `ikada topic config`.
func Topic(cluster *client.Flags) *cobra.Command {
	return complete(&cobra.Command{
		Use:   "config TOPIC [KEY[=VALUE]]...",
		Short: "Show or change a topic's settings",
		Long:  "Show or change a topic's settings.",
		Example: `  ikada topic config orders --all
  ikada topic config orders retention.ms=86400000 compression.type=zstd
  ikada topic config orders --unset retention.ms`,
		ValidArgsFunction: cluster.Complete(operations.Topics),
	}, cluster, 1, func(ctx context.Context, c *client.Client, args []string) (resource, error) {
		name := args[0]
		_, err := c.Topic(ctx, name)
		return resource{
			name: fmt.Sprintf("topic %q", name), source: kmsg.ConfigSourceDynamicTopicConfig,
			describe: func(ctx context.Context) (kadm.ResourceConfigs, error) {
				return c.Admin.DescribeTopicConfigs(ctx, name)
			},
			alter: func(ctx context.Context, edits []kadm.AlterConfig) (kadm.AlterConfigsResponses, error) {
				return c.Admin.AlterTopicConfigs(ctx, edits, name)
			},
		}, err
	})
}

// resourceOfType is a resource for which kadm has no calls. Messages name it by its title.
func resourceOfType(c *client.Client, kind kmsg.ConfigResourceType, name string, source kmsg.ConfigSource, title string) resource {
	return resource{
		name: title, source: source,
		describe: func(ctx context.Context) (kadm.ResourceConfigs, error) { return describeResource(ctx, c, kind, name) },
		alter: func(ctx context.Context, edits []kadm.AlterConfig) (kadm.AlterConfigsResponses, error) {
			return alterResource(ctx, c, kind, name, edits)
		},
	}
}

// Broker is `ikada broker config`.
func Broker(cluster *client.Flags) *cobra.Command {
	return complete(&cobra.Command{
		Use:   "config ID [KEY[=VALUE]]...",
		Short: "Show or change one broker's settings",
		Long:  "Show or change the settings of one running broker. Its overrides take precedence over those of\n'ikada cluster config'.",
		Example: `  ikada broker config 1 --all
  ikada broker config 1 leader.replication.throttled.rate=10000000`,
		ValidArgsFunction: cluster.Complete(operations.Brokers),
	}, cluster, 1, func(ctx context.Context, c *client.Client, args []string) (resource, error) {
		broker, err := c.BrokerNamed(ctx, args[0])
		if err == nil && broker.State == operations.Fenced {
			err = fmt.Errorf("broker %d is down; 'ikada meta get /config/brokers/%[1]d' shows its overrides, if it has any", broker.ID)
		}
		return resource{
			name: fmt.Sprintf("broker %d", broker.ID), source: kmsg.ConfigSourceDynamicBrokerConfig,
			describe: func(ctx context.Context) (kadm.ResourceConfigs, error) {
				return c.Admin.DescribeBrokerConfigs(ctx, broker.ID)
			},
			alter: func(ctx context.Context, edits []kadm.AlterConfig) (kadm.AlterConfigsResponses, error) {
				return c.Admin.AlterBrokerConfigs(ctx, edits, broker.ID)
			},
		}, err
	})
}

// Loggers is `ikada broker loggers`.
func Loggers(cluster *client.Flags) *cobra.Command {
	return complete(&cobra.Command{
		Use:   "loggers ID [LOGGER[=LEVEL]]...",
		Short: "Show or change what one broker logs",
		Long: `Show or change the levels of a running broker's loggers, until it stops. A level is TRACE,
DEBUG, INFO, WARN, ERROR, FATAL or OFF, and TRACE logs no more than DEBUG. The level of root
holds for each logger that has none of its own, and --unset takes a logger's own away.

JSON: an array of {name, value, source}, by name. The source is logger.`,
		Example: `  ikada broker loggers 1
  ikada broker loggers 1 root=DEBUG raft=INFO
  ikada broker loggers 1 root=INFO --unset raft`,
		ValidArgsFunction: cluster.Complete(operations.Brokers),
	}, cluster, 1, func(ctx context.Context, c *client.Client, args []string) (resource, error) {
		if at := slices.IndexFunc(args[1:], isLevel); at >= 0 {
			return resource{}, fmt.Errorf("%q is a level, and needs a logger; root=%[1]s sets it for the whole broker", args[1+at])
		}
		broker, err := c.BrokerNamed(ctx, args[0])
		if err == nil && broker.State == operations.Fenced {
			err = fmt.Errorf("broker %d is down", broker.ID)
		}
		title := fmt.Sprintf("the log of broker %d", broker.ID)
		return resourceOfType(c, kmsg.ConfigResourceTypeBrokerLogger, fmt.Sprint(broker.ID), kmsg.ConfigSourceDynamicBrokerLoggerConfig, title), err
	})
}

func isLevel(text string) bool {
	return slices.Contains([]string{"TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL", "OFF"}, strings.ToUpper(text))
}

// Cluster is `ikada cluster config`.
func Cluster(cluster *client.Flags) *cobra.Command {
	return complete(&cobra.Command{
		Use:   "config [KEY[=VALUE]]...",
		Short: "Show or change the settings of all brokers",
		Long: `Show or change the cluster's defaults, which override the static settings of every broker.
For a setting that the cluster does not override, the command shows the controller's static
value.`,
		Example: `  ikada cluster config
  ikada cluster config log.retention.ms=86400000 cluster.balance.enable=true
  ikada cluster config --unset log.retention.ms`,
	}, cluster, 0, func(ctx context.Context, c *client.Client, _ []string) (resource, error) {
		c.AwaitFencing(ctx)
		return resource{
			name: "the cluster", source: kmsg.ConfigSourceDynamicDefaultBrokerConfig,
			describe: func(ctx context.Context) (kadm.ResourceConfigs, error) { return describeCluster(ctx, c.Admin) },
			alter: func(ctx context.Context, edits []kadm.AlterConfig) (kadm.AlterConfigsResponses, error) {
				return c.Admin.AlterBrokerConfigs(ctx, edits)
			},
		}, nil
	})
}

// describeCluster starts from one broker's settings, as Kafka's request for the cluster's gives
// only the overrides.
func describeCluster(ctx context.Context, admin *kadm.Client) (kadm.ResourceConfigs, error) {
	brokers, err := admin.BrokerMetadata(ctx)
	if err != nil {
		return nil, err
	}
	base, err := admin.DescribeBrokerConfigs(ctx, brokers.Controller)
	if err != nil {
		return nil, err
	}
	for _, resource := range base {
		for i, config := range resource.Configs {
			if config.Source == kmsg.ConfigSourceDynamicBrokerConfig {
				resource.Configs[i] = inherited(config)
			}
		}
	}
	overrides, err := admin.DescribeBrokerConfigs(ctx)
	return slices.Concat(base, overrides), err
}

// inherited is what a broker would have without its own override.
func inherited(config kadm.Config) kadm.Config {
	for _, synonym := range config.Synonyms {
		if synonym.Key == config.Key && synonym.Source != config.Source {
			return kadm.Config{Key: config.Key, Value: synonym.Value, Source: synonym.Source}
		}
	}
	return kadm.Config{Key: config.Key, Source: kmsg.ConfigSourceDefaultConfig}
}
