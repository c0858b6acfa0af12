package access

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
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
		Short: "Limit what users, client IDs and addresses may take of each broker",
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
	Request         *float64     `json:"request_percentage"`
	Mutations       *float64     `json:"mutations_per_second"`
	IP              *string      `json:"ip"`
	DefaultIP       bool         `json:"default_ip"`
	Connections     *float64     `json:"connections_per_second"`

	// removal removes every limit that is set.
	removal []kmsg.AlterClientQuotasRequestEntryOp
}

const quotaForm = `{user, default_user, client_id, default_client_id, produce_bytes_per_second,
fetch_bytes_per_second, request_percentage, mutations_per_second, ip, default_ip,
connections_per_second}. Names and rates that are not set are null.`

func quotaOf(entry kmsg.DescribeClientQuotasResponseEntry) (q quota) {
	for _, part := range entry.Entity {
		switch part.Type {
		case admin.UserEntity:
			q.User, q.DefaultUser = part.Name, part.Name == nil
		case admin.ClientEntity:
			q.ClientID, q.DefaultClientID = part.Name, part.Name == nil
		case admin.AddressEntity:
			q.IP, q.DefaultIP = part.Name, part.Name == nil
		}
	}
	for _, value := range entry.Values {
		q.removal = append(q.removal, setRate(value.Key, 0))
		rate := output.Rate(math.MaxInt64)
		if value.Value < math.MaxInt64 {
			rate = output.Rate(value.Value)
		}
		switch value.Key {
		case admin.ProduceRate:
			q.Produce = &rate
		case admin.FetchRate:
			q.Fetch = &rate
		case admin.RequestPercentage:
			q.Request = &value.Value
		case admin.MutationRate:
			q.Mutations = &value.Value
		case admin.ConnectionRate:
			q.Connections = &value.Value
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
	number := func(value *float64, unit string) string {
		if value == nil {
			return ""
		}
		return strconv.FormatFloat(*value, 'f', -1, 64) + unit
	}
	table := output.NewTable("USER", "CLIENT-ID", "IP", "PRODUCE", "FETCH", "REQUEST", "MUTATIONS", "CONNECTIONS")
	for _, q := range quotas {
		table.Add(name(q.User, q.DefaultUser), name(q.ClientID, q.DefaultClientID), name(q.IP, q.DefaultIP), rate(q.Produce), rate(q.Fetch),
			number(q.Request, "%"), number(q.Mutations, "/s"), number(q.Connections, "/s"))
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
		e, err := whose.require()
		if err != nil {
			return err
		}
		ops, err := limits.read(cmd, e)
		if err != nil {
			return err
		}
		if ip, _ := cmd.Flags().GetString("ip"); net.ParseIP(strings.Trim(ip, "[]")).IsUnspecified() && !ops[0].Remove {
			return fmt.Errorf("no client has the address %s, and it stands for no others here; write --default-ip", ip)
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
		Long:  "List every quota, or those that name a user, a client ID or an address.\n\nJSON: an array of " + quotaForm,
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
		Long:    "Delete the quota of exactly this user, client ID, pair or address, and show what it was.\n\nJSON: " + quotaForm,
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
			err = e.alter(ctx, c, quotas[0].removal...)
		}
		if err != nil {
			return fmt.Errorf("cannot delete the quota: %w", err)
		}
		return printer.Print(quotas[0], quotaTable(quotas[0]))
	})
	return cmd
}
