package access

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/access"
)

// ACL is `ikada acl`.
func ACL() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "acl",
		Short: "Say who may do what",
		Example: `  ikada acl allow --principal alice --operation read --topic orders --group billing
  ikada acl list`,
	}
	cluster := client.AddFlags(cmd)
	cmd.AddCommand(
		createCommand(cluster, kmsg.ACLPermissionTypeAllow, "Allow operations", `  # A producer, a consumer, and a producer with transactions
  ikada acl allow --principal shop --operation write --topic orders
  ikada acl allow --principal billing --operation read --topic orders --group billing
  ikada acl allow --principal shop --operation write --topic shop- --transactional-id shop- --prefixed`),
		createCommand(cluster, kmsg.ACLPermissionTypeDeny, "Deny operations, even where another ACL allows them",
			"  ikada acl deny --principal alice --operation all --topic salaries"),
		listACLsCommand(cluster), deleteACLsCommand(cluster))
	return cmd
}

const aclForm = "\n\nJSON: an array of {principal, permission, operation, resource_type, pattern_type, name, host}."

func printACLs(printer output.Printer, acls []access.ACL) error {
	table := output.NewTable("PRINCIPAL", "PERMISSION", "OPERATION", "RESOURCE", "PATTERN", "NAME", "HOST")
	for _, a := range acls {
		table.Add(a.Principal, a.Permission, a.Operation, a.ResourceType, a.PatternType, a.Name, a.Host)
	}
	return printer.Print(acls, table)
}

// handle makes work the action of cmd, and prints the ACLs that it returns, even beside an error.
func handle(cmd *cobra.Command, cluster *client.Flags, work func(context.Context, *operations.Cluster, []access.Filter) ([]access.ACL, error)) {
	selected, printer := addSelectionFlags(cmd), output.AddFlag(cmd)
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		filters, err := selected.Filters(asFlag)
		if err != nil {
			return err
		}
		return cluster.Run(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			acls, err := work(ctx, c.Cluster, filters)
			if err != nil && len(acls) == 0 {
				return err
			}
			return errors.Join(err, printACLs(printer, acls))
		})
	}
}

var resourceFlags = []string{"topic", "group", "transactional-id", "cluster"}

func createCommand(cluster *client.Flags, permission kmsg.ACLPermissionType, short, example string) *cobra.Command {
	cmd := &cobra.Command{
		Use: strings.ToLower(permission.String()), Short: short, Example: example,
		Long: short + ". One ACL is created for each principal, operation, resource\nand host. Without --host it is for every host." + aclForm,
	}
	handle(cmd, cluster, func(ctx context.Context, c *operations.Cluster, filters []access.Filter) ([]access.ACL, error) {
		return access.CreateACLs(ctx, c, filters, permission)
	})
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("principal"), cmd.MarkFlagRequired("operation")))
	cmd.MarkFlagsOneRequired(resourceFlags...)
	return cmd
}

func listACLsCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List ACLs",
		Long: `List all ACLs, or those that the flags select. For a name without --prefixed, the command
lists every ACL that applies to it, by prefix or wildcard too.` + aclForm,
		Example: `  ikada acl list
  ikada acl list --topic orders`,
	}
	handle(cmd, cluster, access.ACLs)
	return cmd
}

func deleteACLsCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete",
		Short: "Delete ACLs",
		Long: `Delete the ACLs that the flags select, and list them. A name selects only the ACLs with
exactly that resource name. ACLs that deny are deleted only with --deny, because deleting
them widens access. It is an error if there is nothing to delete.` + aclForm,
		Example: `  ikada acl delete --principal alice
  ikada acl delete --deny --topic salaries`,
	}
	deny := cmd.Flags().Bool("deny", false, "delete ACLs that deny, instead of those that allow")
	handle(cmd, cluster, func(ctx context.Context, c *operations.Cluster, filters []access.Filter) ([]access.ACL, error) {
		if *deny {
			return access.DeleteACLs(ctx, c, filters, kmsg.ACLPermissionTypeDeny)
		}
		return access.DeleteACLs(ctx, c, filters, kmsg.ACLPermissionTypeAllow)
	})
	cmd.MarkFlagsOneRequired(append([]string{"principal"}, resourceFlags...)...)
	return cmd
}
