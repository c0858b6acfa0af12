// Java accepts a certificate with a negative serial number, and some old authorities have one.
//go:debug x509negativeserial=1

// Command ikada runs Kafka-compatible brokers and administers them.
package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/access"
	"github.com/ikada-io/ikada/cmd/ikada/internal/arguments"
	"github.com/ikada-io/ikada/cmd/ikada/internal/backup"
	"github.com/ikada-io/ikada/cmd/ikada/internal/cluster"
	"github.com/ikada-io/ikada/cmd/ikada/internal/confirm"
	"github.com/ikada-io/ikada/cmd/ikada/internal/container"
	"github.com/ikada-io/ikada/cmd/ikada/internal/contexts"
	"github.com/ikada-io/ikada/cmd/ikada/internal/group"
	"github.com/ikada-io/ikada/cmd/ikada/internal/link"
	"github.com/ikada-io/ikada/cmd/ikada/internal/logs"
	"github.com/ikada-io/ikada/cmd/ikada/internal/meta"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/cmd/ikada/internal/reassign"
	"github.com/ikada-io/ikada/cmd/ikada/internal/records"
	"github.com/ikada-io/ikada/cmd/ikada/internal/server"
	"github.com/ikada-io/ikada/cmd/ikada/internal/topic"
	"github.com/ikada-io/ikada/cmd/ikada/internal/txn"
	"github.com/ikada-io/ikada/internal/version"
)

func main() {
	if err := newRoot().Execute(); err != nil {
		output.Report(os.Stderr, err)
		os.Exit(1)
	}
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "ikada",
		Short: "A Kafka-compatible broker in one binary",
		Example: `  ikada dev
  ikada topic create orders --partitions 3
  echo hello | ikada produce orders
  ikada consume orders`,
		Version:       version.Build(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
	})
	root.AddCommand(server.Serve(), server.Dev(), topic.Command(), records.Produce(), records.Consume(), group.Command(), txn.Command())
	root.AddCommand(cluster.Command(), cluster.Broker(), reassign.Command(), cluster.Elect(), meta.Command(), access.User(), access.ACL())
	root.AddCommand(access.Quota(), link.Command(), logs.Command(server.ForgetDir()), server.Config(), server.Version())
	root.AddCommand(access.Audit(), backup.Command(), contexts.Command(), container.Command())
	confirm.Apply(root, newRoot)
	for _, cmd := range root.Commands() {
		explainMisuse(cmd)
	}
	arguments.Guard(root)
	return root
}

// explainMisuse adds the usage line to a complaint about arguments, and makes a mistyped
// subcommand a failure, which cobra does only at the root.
func explainMisuse(cmd *cobra.Command) {
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if err := check(cmd, args); err != nil {
				return fmt.Errorf("%w; usage: %s", err, cmd.UseLine())
			}
			return nil
		}
	}
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
		explainMisuse(sub)
	}
	if names != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			return fmt.Errorf("unknown command %q: '%s' has %s", args[0], cmd.CommandPath(), strings.Join(names, ", "))
		}
	}
}
