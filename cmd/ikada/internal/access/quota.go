package access

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
)

// Quota is `ikada quota`.
func Quota() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "quota",
		Short: "Limit the bytes per second that users and client IDs produce and fetch",
		Example: `  ikada quota set --principal alice --produce 10MB
  ikada quota list`,
	}
	cluster := client.AddFlags(cmd)
	cmd.AddCommand(setQuotaCommand(cluster), listQuotasCommand(cluster), deleteQuotaCommand(cluster))
	return cmd
}

// quota is the JSON output. Its field names are promises to scripts.
type quota struct {
	User            *string      `json:"user"`
	DefaultUser     bool         `json:"default_user"`
	ClientID        *string      `json:"client_id"`
	DefaultClientID bool         `json:"default_client_id"`
	Produce         *output.Rate `json:"produce_bytes_per_second"`
	Fetch           *output.Rate `json:"fetch_bytes_per_second"`
}

const quotaForm = `{user, default_user, client_id, default_client_id, produce_bytes_per_second,
fetch_bytes_per_second}. Names and rates that are not set are null.`

func quotaOf(entry kmsg.DescribeClientQuotasResponseEntry) (q quota) {
	for _, part := range entry.Entity {
		switch part.Type {
		case admin.UserEntity:
			q.User, q.DefaultUser = part.Name, part.Name == nil
		case admin.ClientEntity:
			q.ClientID, q.DefaultClientID = part.Name, part.Name == nil
		}
	}
	for _, value := range entry.Values {
		rate := output.Rate(math.MaxInt64)
		if value.Value < math.MaxInt64 {
			rate = output.Rate(value.Value)
		}
		switch value.Key {
		case admin.ProduceRate:
			q.Produce = &rate
		case admin.FetchRate:
			q.Fetch = &rate
		}
	}
	return q
}

func quotaTable(quotas ...quota) *output.Table {
	name := func(name *string, isDefault bool) string {
		switch {
		case isDefault:
			return "<default>"
		case name != nil:
			return *name
		}
		return ""
	}
	rate := func(rate *output.Rate) string {
		if rate == nil {
			return ""
		}
		return rate.String()
	}
	table := output.NewTable("USER", "CLIENT-ID", "PRODUCE", "FETCH")
	for _, q := range quotas {
		table.Add(name(q.User, q.DefaultUser), name(q.ClientID, q.DefaultClientID), rate(q.Produce), rate(q.Fetch))
	}
	return table
}

// limit is a Rate that refuses 0, which reads as "nothing may pass" but would remove the limit.
type limit struct{ output.Rate }

func (l *limit) Set(text string) error {
	if strings.HasPrefix(strings.TrimSpace(text)+"/", "0/") {
		return errors.New("a quota cannot be 0; none removes the limit, and 'ikada acl deny' stops a client")
	}
	return l.Rate.Set(text)
}

func setQuotaCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set",
		Short: "Set or change a quota",
		Long: `Limit a user, a client ID, or one user's client ID, on each broker. A rate that you leave
out stays as it is, and a rate of "none" removes that limit. The quota applies at once, even
to open connections.

JSON: ` + quotaForm,
		Example: `  ikada quota set --principal alice --produce 10MB --fetch 20MB
  ikada quota set --default-client-id --produce 1MiB
  ikada quota set --principal alice --fetch none`,
		Args: cobra.NoArgs,
	}
	whose, printer := addEntityFlags(cmd), output.AddFlag(cmd)
	var produce, fetch limit
	cmd.Flags().Var(&produce, "produce", "the maximum bytes per second to produce, such as 10MB, or none")
	cmd.Flags().Var(&fetch, "fetch", "the maximum bytes per second to fetch")
	cmd.Flag("produce").DefValue, cmd.Flag("fetch").DefValue = "", ""
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		e, err := whose.require()
		if err != nil {
			return err
		}
		var ops []kmsg.AlterClientQuotasRequestEntryOp
		if cmd.Flags().Changed("produce") {
			ops = append(ops, setRate(admin.ProduceRate, produce.Rate))
		}
		if cmd.Flags().Changed("fetch") {
			ops = append(ops, setRate(admin.FetchRate, fetch.Rate))
		}
		if ops == nil {
			return errors.New("give a rate with --produce or --fetch")
		}
		return cluster.Run(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			if err := e.alter(ctx, c, ops...); err != nil {
				return fmt.Errorf("cannot set the quota: %w", err)
			}
			quotas, err := e.describe(ctx, c, true)
			if err != nil {
				return fmt.Errorf("the quota is set, but cannot be shown: %w", err)
			}
			if len(quotas) == 0 {
				quotas = append(quotas, e.unlimited())
			}
			return printer.Print(quotas[0], quotaTable(quotas[0]))
		})
	}
	return cmd
}

func listQuotasCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List quotas",
		Long:  "List every quota, or those that name a user or client ID.\n\nJSON: an array of " + quotaForm,
		Example: `  ikada quota list
  ikada quota list --principal alice`,
		Args: cobra.NoArgs,
	}
	whose, printer := addEntityFlags(cmd), output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		e, err := whose.read()
		if err != nil {
			return err
		}
		quotas, err := e.describe(ctx, c, false)
		if err != nil {
			return fmt.Errorf("cannot list the quotas: %w", err)
		}
		return printer.Print(quotas, quotaTable(quotas...))
	})
	return cmd
}

func deleteQuotaCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete",
		Short:   "Delete a quota",
		Long:    "Delete the quota of exactly this user, client ID or pair, and show what it was.\n\nJSON: " + quotaForm,
		Example: "  ikada quota delete --principal alice",
		Args:    cobra.NoArgs,
	}
	whose, printer := addEntityFlags(cmd), output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		e, err := whose.require()
		if err != nil {
			return err
		}
		quotas, err := e.describe(ctx, c, true)
		switch {
		case err != nil:
		case len(quotas) == 0:
			err = errors.New("there is none for exactly that; see 'ikada quota list'")
		default:
			err = e.alter(ctx, c, setRate(admin.ProduceRate, 0), setRate(admin.FetchRate, 0))
		}
		if err != nil {
			return fmt.Errorf("cannot delete the quota: %w", err)
		}
		return printer.Print(quotas[0], quotaTable(quotas[0]))
	})
	return cmd
}
