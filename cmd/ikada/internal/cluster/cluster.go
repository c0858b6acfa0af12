// Package cluster has the `ikada cluster`, `ikada broker` and `ikada elect` commands.
package cluster

import (
	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/access"
	"github.com/ikada-io/ikada/cmd/ikada/internal/backup"
	"github.com/ikada-io/ikada/cmd/ikada/internal/bundle"
	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/server"
	"github.com/ikada-io/ikada/cmd/ikada/internal/settings"
)

// Command is `ikada cluster`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cluster",
		Short: "Check, rebalance, restart, upgrade, recover or restore the cluster, and set its defaults and secret",
		Example: `  ikada cluster status
  ikada cluster rebalance --execute`,
	}
	cluster := client.AddFlags(cmd)
	cmd.AddCommand(statusCommand(cluster), healthCommand(cluster), rebalanceCommand(cluster), rollCommand(cluster), upgradeCommand(cluster))
	cmd.AddCommand(settings.Cluster(cluster), server.Recover(), backup.Restore(cluster), access.Secret(), bundle.Command(cluster))
	return cmd
}
