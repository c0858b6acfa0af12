package access

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/operations/access"
)

// Quota is `ikada quota`.
func Quota() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "quota",
		Short: "Limit what users, client IDs and addresses may take of each broker",
		Example: `  ikada quota set --principal alice --produce 10MB
  ikada quota list`,
	}
	cluster := client.AddFlags(cmd)
	cmd.AddCommand(setQuotaCommand(cluster), listQuotasCommand(cluster), deleteQuotaCommand(cluster))
	return cmd
}

const quotaForm = `{user, default_user, client_id, default_client_id, produce_bytes_per_second,
fetch_bytes_per_second, request_percentage, mutations_per_second, ip, default_ip,
connections_per_second}. Names and rates that are not set are null.`

func quotaTable(quotas ...access.Quota) *output.Table {
	name := func(name *string, isDefault bool) string {
		switch {
		case isDefault:
			return "<default>"
		case name != nil:
			return *name
		}
		return ""
	}
	rate := func(rate *int64) string {
		if rate == nil {
			return ""
		}
		return output.Rate(*rate).String()
	}
	table := output.NewTable("USER", "CLIENT-ID", "IP", "PRODUCE", "FETCH", "REQUEST", "MUTATIONS", "CONNECTIONS")
	for _, q := range quotas {
		limits := q.Limits()
		table.Add(name(q.User, q.DefaultUser), name(q.ClientID, q.DefaultClientID), name(q.IP, q.DefaultIP), rate(q.Produce), rate(q.Fetch),
			limits.Request, limits.Mutations, limits.Connections)
	}
	return table
}

func setQuotaCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set",
		Short: "Set or change a quota",
		Long: `Limit a user, a client ID, one user's client ID, or an address, on each broker. An address
has only --connections, and the others have the rest. A rate that you leave out stays as it
is, and a rate of "none" removes that limit. The quota applies at once, even to open
connections.

JSON: ` + quotaForm,
		Example: `  ikada quota set --principal alice --produce 10MB --fetch 20MB
  ikada quota set --default-client-id --produce 1MiB
  ikada quota set --default-principal --request 50% --mutations 10
  ikada quota set --ip 203.0.113.7 --connections 20
  ikada quota set --principal alice --fetch none`,
		Args: cobra.NoArgs,
	}
	whose, printer := addEntityFlags(cmd), output.AddFlag(cmd)
	limits := addLimitFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		e, err := requireEntity(cmd, whose)
		if err != nil {
			return err
		}
		change, err := limits.Change(e, asFlag)
		if err != nil {
			return err
		}
		return cluster.Run(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			quota, err := access.SetQuota(ctx, c.Cluster, change)
			if err != nil {
				return err
			}
			return printer.Print(quota, quotaTable(quota))
		})
	}
	return cmd
}

func listQuotasCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List quotas",
		Long:  "List every quota, or those that name a user, a client ID or an address.\n\nJSON: an array of " + quotaForm,
		Example: `  ikada quota list
  ikada quota list --principal alice`,
		Args: cobra.NoArgs,
	}
	whose, printer := addEntityFlags(cmd), output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		e, err := whose.Entity(asFlag)
		if err != nil {
			return err
		}
		quotas, err := access.Quotas(ctx, c.Cluster, e)
		if err != nil {
			return err
		}
		return printer.Print(quotas, quotaTable(quotas...))
	})
	return cmd
}

func deleteQuotaCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete",
		Short:   "Delete a quota",
		Long:    "Delete the quota of exactly this user, client ID, pair or address, and show what it was.\n\nJSON: " + quotaForm,
		Example: "  ikada quota delete --principal alice",
		Args:    cobra.NoArgs,
	}
	whose, printer := addEntityFlags(cmd), output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		e, err := requireEntity(cmd, whose)
		if err != nil {
			return err
		}
		quota, err := access.DeleteQuota(ctx, c.Cluster, e)
		if err != nil {
			return err
		}
		return printer.Print(quota, quotaTable(quota))
	})
	return cmd
}
