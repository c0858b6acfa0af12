package cluster

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/logdirs"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/cmd/ikada/internal/reassign"
	"github.com/ikada-io/ikada/cmd/ikada/internal/settings"
	"github.com/ikada-io/ikada/internal/admin"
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

// broker is one in JSON output. Its field names are promises to scripts.
type broker struct {
	ID         int32  `json:"id"`
	Address    string `json:"address"`
	Rack       string `json:"rack"`
	State      string `json:"state"`
	Draining   bool   `json:"draining"`
	Controller bool   `json:"controller"`
	Voter      bool   `json:"voter"`
	Build      string `json:"build"`
	reassign.Load
}

func describeBrokers(s admin.Status) ([]broker, *output.Table) {
	brokers, table := []broker{}, output.NewTable("BROKER", "ADDRESS", "RACK", "STATE", "ROLE", "REPLICAS", "LEADERS", "SIZE")
	for _, r := range s.Brokers {
		b := broker{r.ID, r.Address, r.Rack, r.State, r.Draining, r.ID == s.Controller, r.Voter, r.Build, reassign.NewLoad(r.Load)}
		state, role := b.State, ""
		if b.Draining {
			state += ",draining"
		}
		if b.Controller {
			role = "controller"
		} else if b.Voter {
			role = "voter"
		}
		brokers = append(brokers, b)
		table.Add(b.ID, b.Address, b.Rack, state, role, b.Replicas, b.Leaders, b.Bytes)
	}
	return brokers, table
}

func listCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List brokers, with their replicas, leaders and bytes",
		Long: `List brokers, with their replicas, leaders and bytes. The state is live, stopping (in
controlled shutdown) or fenced (down). The voters are the brokers that elect the controller
from among themselves.

JSON: an array of {id, address, rack, state, draining, controller, voter, build,
replica_count, leader_count, bytes}. bytes is 0 for a broker that does not answer.`,
		Example: `  ikada broker list
  ikada broker list -o json | jq '.[] | select(.controller) | .id'`,
		Args: cobra.NoArgs,
	}
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		s, err := c.Ikada.Status(ctx)
		if err != nil {
			return err
		}
		brokers, table := describeBrokers(s)
		defer warnIfStale(cmd, s)
		return printer.Print(brokers, table)
	})
	return cmd
}
