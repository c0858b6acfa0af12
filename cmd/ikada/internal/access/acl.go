package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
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

// acl is the JSON output. Its field names are promises to scripts.
type acl struct {
	Principal    string `json:"principal"`
	Permission   string `json:"permission"`
	Operation    string `json:"operation"`
	ResourceType string `json:"resource_type"`
	PatternType  string `json:"pattern_type"`
	Name         string `json:"name"`
	Host         string `json:"host"`
}

const aclForm = "\n\nJSON: an array of {principal, permission, operation, resource_type, pattern_type, name, host}."

func describe(c kmsg.CreateACLsRequestCreation) acl {
	word := func(value fmt.Stringer) string { return strings.ReplaceAll(strings.ToLower(value.String()), "_", "-") }
	return acl{c.Principal, word(c.PermissionType), word(c.Operation), word(c.ResourceType), word(c.ResourcePatternType), c.ResourceName, c.Host}
}

func printACLs(printer output.Printer, acls []acl) error {
	slices.SortFunc(acls, func(a, b acl) int {
		return cmp.Or(cmp.Compare(a.Principal, b.Principal), cmp.Compare(a.ResourceType, b.ResourceType), cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.PatternType, b.PatternType), cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Permission, b.Permission), cmp.Compare(a.Host, b.Host))
	})
	acls = append([]acl{}, slices.Compact(acls)...)
	table := output.NewTable("PRINCIPAL", "PERMISSION", "OPERATION", "RESOURCE", "PATTERN", "NAME", "HOST")
	for _, a := range acls {
		table.Add(a.Principal, a.Permission, a.Operation, a.ResourceType, a.PatternType, a.Name, a.Host)
	}
	return printer.Print(acls, table)
}

// handle makes work the action of cmd, and prints the ACLs that it returns, even beside an error.
func handle(cmd *cobra.Command, cluster *client.Flags, work func(context.Context, *client.Client, []kmsg.DeleteACLsRequestFilter) ([]acl, error)) {
	selected, printer := addSelection(cmd), output.AddFlag(cmd)
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		filters, err := selected.filters()
		if err != nil {
			return err
		}
		return cluster.Run(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			acls, err := work(ctx, c, filters)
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
	handle(cmd, cluster, func(ctx context.Context, c *client.Client, filters []kmsg.DeleteACLsRequestFilter) (created []acl, err error) {
		request := kmsg.NewPtrCreateACLsRequest()
		for _, f := range filters {
			if f.ResourceName == nil || f.Principal == nil {
				return nil, errors.New("an ACL needs a principal, and a topic, group, transactional ID or the cluster")
			}
			request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
				ResourceType: f.ResourceType, ResourceName: *f.ResourceName, ResourcePatternType: f.ResourcePatternType,
				Principal: *f.Principal, Host: *cmp.Or(f.Host, new("*")), Operation: f.Operation, PermissionType: permission,
			})
		}
		response, err := request.RequestWith(ctx, c)
		if err != nil {
			return nil, err
		}
		for i, result := range response.Results {
			if result.ErrorCode == 0 {
				created = append(created, describe(request.Creations[i]))
			}
			err = cmp.Or(err, refused(result.ErrorCode, result.ErrorMessage))
		}
		return created, err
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
	handle(cmd, cluster, func(ctx context.Context, c *client.Client, filters []kmsg.DeleteACLsRequestFilter) (found []acl, err error) {
		for _, f := range filters {
			if f.ResourcePatternType == kmsg.ACLResourcePatternTypeLiteral {
				f.ResourcePatternType = kmsg.ACLResourcePatternTypeMatch
			}
			response, err := (&kmsg.DescribeACLsRequest{
				ResourceType: f.ResourceType, ResourceName: f.ResourceName, ResourcePatternType: f.ResourcePatternType,
				Principal: f.Principal, Host: f.Host, Operation: f.Operation, PermissionType: f.PermissionType,
			}).RequestWith(ctx, c)
			if err == nil {
				err = refused(response.ErrorCode, response.ErrorMessage)
			}
			if err != nil {
				return nil, err
			}
			for _, r := range response.Resources {
				for _, a := range r.ACLs {
					found = append(found, describe(kmsg.CreateACLsRequestCreation{
						ResourceType: r.ResourceType, ResourceName: r.ResourceName, ResourcePatternType: r.ResourcePatternType,
						Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.PermissionType,
					}))
				}
			}
		}
		return found, nil
	})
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
	handle(cmd, cluster, func(ctx context.Context, c *client.Client, filters []kmsg.DeleteACLsRequestFilter) (deleted []acl, err error) {
		for i := range filters {
			if filters[i].PermissionType = kmsg.ACLPermissionTypeAllow; *deny {
				filters[i].PermissionType = kmsg.ACLPermissionTypeDeny
			}
			if filters[i].ResourceName == nil && filters[i].Principal == nil {
				return nil, errors.New("name a principal, or a topic, group, transactional ID or the cluster")
			}
		}
		response, err := (&kmsg.DeleteACLsRequest{Filters: filters}).RequestWith(ctx, c)
		if err != nil {
			return nil, err
		}
		for _, result := range response.Results {
			err = cmp.Or(err, refused(result.ErrorCode, result.ErrorMessage))
			for _, m := range result.MatchingACLs {
				deleted = append(deleted, describe(kmsg.CreateACLsRequestCreation{
					ResourceType: m.ResourceType, ResourceName: m.ResourceName, ResourcePatternType: m.ResourcePatternType,
					Principal: m.Principal, Host: m.Host, Operation: m.Operation, PermissionType: m.PermissionType,
				}))
			}
		}
		if err == nil && len(deleted) == 0 {
			err = errors.New("no ACL is selected; 'ikada acl list' shows those that exist")
		}
		return deleted, err
	})
	cmd.MarkFlagsOneRequired(append([]string{"principal"}, resourceFlags...)...)
	return cmd
}
