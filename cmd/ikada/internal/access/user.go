// Package access has the commands that control who may use a cluster, and how much: users, ACLs,
// quotas and the brokers' secret.
package access

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/cmd/ikada/internal/terminal"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations/access"
)

// User is `ikada user`.
func User() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "user",
		Short: "Create, list and delete the users who log in with a password",
		Example: `  ikada user set alice
  ikada user list`,
	}
	cluster := client.AddFlags(cmd)
	cmd.AddCommand(setUserCommand(cluster), listUsersCommand(cluster), deleteUserCommand(cluster))
	return cmd
}

func userTable(users ...access.User) *output.Table {
	anyKept := slices.ContainsFunc(users, func(u access.User) bool { return !u.OldUntil.IsZero() })
	table := output.NewTable("USER", "MECHANISMS")
	if anyKept {
		table = output.NewTable("USER", "MECHANISMS", "OLD-PASSWORD-UNTIL")
	}
	for _, u := range users {
		switch mechanisms := strings.Join(u.Mechanisms, ","); {
		case !anyKept:
			table.Add(u.Name, mechanisms)
		case u.OldUntil.IsZero():
			table.Add(u.Name, mechanisms, "-")
		default:
			table.Add(u.Name, mechanisms, u.OldUntil.Format(time.RFC3339))
		}
	}
	return table
}

func setUserCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set NAME",
		Short: "Create a user, or change the password",
		Long: `Create a user, or change the password, for both SCRAM mechanisms and for PLAIN. The password
is asked for on a terminal, and otherwise read from standard input; space around it is
dropped. The command salts and hashes the password on this machine, and never sends the
password itself.

Connections that logged in with the old password are closed within 5 seconds. With
--keep-old, both passwords work for that long, and those connections are closed then. To
change that time, repeat the command with the same new password. Only one old password is
kept.

JSON: {name, mechanisms}, and old_password_until while one is kept.`,
		Example: `  ikada user set alice
  ikada user set alice < alice.password
  ikada user set alice --keep-old 24h < new.password`,
		Args: cobra.ExactArgs(1),
	}
	printer := output.AddFlag(cmd)
	keep := cmd.Flags().Duration("keep-old", 0, "keep the old password valid for this `DURATION`, such as 30m, 24h or 7d")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := access.CheckUserName(args[0]); err != nil {
			return err
		}
		if *keep < 0 || *keep > admin.MaxKeepOld {
			return fmt.Errorf("--keep-old %s must be from 0s to %.0fh", *keep, admin.MaxKeepOld.Hours())
		}
		password, err := terminal.ReadPassword(cmd, "New password: ", "Again: ")
		if err != nil {
			return err
		}
		var keepOld *time.Duration
		if cmd.Flags().Changed("keep-old") {
			keepOld = keep
		}
		return cluster.Run(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			output.Report(cmd.ErrOrStderr(), access.JAASWarning(ctx, c.Cluster, args[0]))
			created, err := access.SetPassword(ctx, c.Cluster, args[0], password, keepOld)
			if err != nil {
				return err
			}
			return printer.Print(created, userTable(created))
		})
	}
	return cmd
}

func listUsersCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List users",
		Long:    "List users by name.\n\nJSON: an array of {name, mechanisms}, with old_password_until while an old password is kept.",
		Example: "  ikada user list",
		Args:    cobra.NoArgs,
	}
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		users, err := access.Users(ctx, c.Cluster)
		if err != nil {
			return err
		}
		return printer.Print(users, userTable(users...))
	})
	return cmd
}

func deleteUserCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete NAME...",
		Short: "Delete users",
		Long: `Delete users. If one of them does not exist, none is deleted. Their ACLs are not deleted.
Their connections are closed within 5 seconds.

JSON: an array of {name}.`,
		Example: "  ikada user delete alice",
		Args:    cobra.MinimumNArgs(1),
	}
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		names := slices.Compact(slices.Sorted(slices.Values(args)))
		output.Report(cmd.ErrOrStderr(), access.JAASWarning(ctx, c.Cluster, names...))
		if err := access.DeleteUsers(ctx, c.Cluster, names...); err != nil {
			return err
		}
		return printer.PrintDeleted(names)
	})
	return cmd
}
