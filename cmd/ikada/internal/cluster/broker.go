package cluster

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/logdirs"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/cmd/ikada/internal/settings"
	clusterops "github.com/ikada-io/ikada/internal/operations/cluster"
)

// Broker is `ikada broker`.
func Broker() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "broker",
		Short: "List, configure and retire brokers",
		Example: `  ikada broker list
  ikada broker decommission 4`,
	}
	cluster := client.AddFlags(cmd)
	cmd.AddCommand(listCommand(cluster), settings.Broker(cluster), settings.Loggers(cluster), logdirs.Command(cluster), decommissionCommand(cluster), removeCommand(cluster))
	return cmd
}

// broker is one in JSON output, where its bytes are always a number.
type broker struct {
	clusterops.Broker
	Bytes int64 `json:"bytes"`
}

func describeBrokers(all ...clusterops.Broker) ([]broker, *output.Table) {
	brokers, table := []broker{}, output.NewTable("BROKER", "ADDRESS", "RACK", "STATE", "ROLE", "REPLICAS", "LEADERS", "SIZE")
	for _, b := range all {
		state, role := b.State, ""
		if b.Draining {
			state += ",draining"
		}
		if b.Controller {
			role = "controller"
		} else if b.Voter {
			role = "voter"
		}
		brokers = append(brokers, broker{b, *cmp.Or(b.Bytes, new(int64))})
		table.Add(b.ID, b.Address, b.Rack, state, role, b.Replicas, b.Leaders, output.Size(b.Bytes))
	}
	return brokers, table
}

func listCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List brokers, with their replicas, leaders and bytes",
		Long: `List brokers, with their replicas, leaders and bytes. The state is live, stopping (in
controlled shutdown), not-answering (silent for two seconds, but not yet known to be down) or
fenced (down). The voters are the brokers that elect the controller from among themselves.

JSON: an array of {id, address, rack, state, draining, controller, voter, build,
replica_count, leader_count, bytes}. bytes is 0 for a broker that is fenced or not answering.`,
		Example: `  ikada broker list
  ikada broker list -o json | jq '.[] | select(.controller) | .id'`,
		Args: cobra.NoArgs,
	}
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		s, doubt, err := clusterops.Describe(ctx, c.Cluster)
		if err != nil {
			return err
		}
		brokers, table := describeBrokers(s.Brokers...)
		defer warnIfStale(cmd, doubt)
		return printer.Print(brokers, table)
	})
	return cmd
}
