package settings

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/settings"
)

// resource is what a command's arguments name.
type resource struct {
	settings.Resource
	// warnings, unless it is nil, says why the settings in force may not do what their author expects.
	warnings func(context.Context, settings.InForce) error
}

// Topic is `ikada topic config`.
func Topic(cluster *client.Flags) *cobra.Command {
	return withSettings(&cobra.Command{
		Use:   "config TOPIC [KEY[=VALUE]]...",
		Short: "Show or change a topic's settings",
		Long:  "Show or change a topic's settings.",
		Example: `  ikada topic config orders --all
  ikada topic config orders retention.ms=7d compression.type=zstd
  ikada topic config orders --unset retention.ms`,
		ValidArgsFunction: cluster.Complete(operations.Topics),
	}, cluster, 1, func(ctx context.Context, c *client.Client, args []string) (resource, error) {
		_, err := c.Topic(ctx, args[0])
		return resource{Resource: settings.Topic(c.Cluster, args[0])}, err
	})
}

// Broker is `ikada broker config`.
func Broker(cluster *client.Flags) *cobra.Command {
	return withSettings(&cobra.Command{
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
		return resource{Resource: settings.Broker(c.Cluster, broker.ID)}, err
	})
}

// Loggers is `ikada broker loggers`.
func Loggers(cluster *client.Flags) *cobra.Command {
	return withSettings(&cobra.Command{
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
		return resource{Resource: settings.Loggers(c.Cluster, broker.ID)}, err
	})
}

func isLevel(text string) bool {
	return slices.Contains([]string{"TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL", "OFF"}, strings.ToUpper(text))
}

// Cluster is `ikada cluster config`.
func Cluster(cluster *client.Flags) *cobra.Command {
	return withSettings(&cobra.Command{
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
		return resource{Resource: settings.Cluster(c.Cluster)}, nil
	})
}
