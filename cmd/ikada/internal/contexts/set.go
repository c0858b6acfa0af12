package contexts

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/contextfile"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/cmd/ikada/internal/terminal"
)

var validClusterID = regexp.MustCompile(`^[[:graph:]]{1,255}$`)

func setCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set NAME",
		Short: "Save the connection flags under a name",
		Long: `Save the connection flags as a context, in place of any that has the name. Nothing is taken
from the earlier context or from variables, so give every flag each time. The context keeps the
names of files, and not their contents. It becomes current only with 'ikada context use'.

The command connects to the cluster and records its ID. From then on the context refuses any
other cluster, and so does this command. With --cluster-id it does not connect.

A user's password comes from --password-file, from --store-password, or else from the variable
IKADA_CLIENT_PASSWORD at each use.

JSON: ` + jsonForm,
		Example: `  ikada context set prod -b broker1:9093,broker2:9093 --tls-ca ca.pem --user ann --store-password
  ikada context set old-kafka --command-config client.properties
  ikada context set dev -b localhost:9092 --cluster-id any`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: client.CompleteContext,
	}
	cluster, printer := client.AddFlags(cmd), output.AddFlag(cmd)
	clusterID := cmd.Flags().String("cluster-id", "", "expect this `ID` instead of asking the cluster; "+contextfile.AnyCluster+" accepts every cluster")
	storePassword := cmd.Flags().Bool("store-password", false, "ask for the password, or read it from standard input, and keep it unencrypted in the contexts' file")
	cmd.MarkFlagsMutuallyExclusive("store-password", "password-file")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		name, saved := args[0], cluster.AsContext()
		switch {
		case cmd.Flags().Changed("context"):
			return errors.New("--context does not apply: the context's name is the argument")
		case *clusterID != "" && !validClusterID.MatchString(*clusterID):
			return fmt.Errorf("--cluster-id %q is no ID; 'ikada cluster status' shows a cluster's", *clusterID)
		}
		if err := contextfile.CheckName(name); err != nil {
			return err
		}
		if *storePassword {
			if saved[contextfile.PasswordKey], err = terminal.ReadPassword(cmd, "Password: "); err != nil {
				return err
			}
		}
		if err := client.FinishContext(saved); err != nil {
			return err
		}
		if saved[contextfile.ClusterIDKey] = *clusterID; *clusterID == "" {
			found, err := cluster.Identify(cmd.Context(), saved)
			if errors.Is(err, client.ErrNoPassword) {
				err = fmt.Errorf("%w; or add --store-password to be asked for it", err)
			}
			if err != nil {
				return fmt.Errorf("%w\nthe context is not saved; with --cluster-id it is saved without connecting", err)
			}
			saved[contextfile.ClusterIDKey] = cmp.Or(found, contextfile.AnyCluster)
		}
		file, err := contextfile.Change(cmd.Context(), func(f *contextfile.File) error {
			before, now := f.Contexts[name][contextfile.ClusterIDKey], saved[contextfile.ClusterIDKey]
			if *clusterID == "" && before != "" && before != contextfile.AnyCluster && before != now {
				return fmt.Errorf("context %q is for cluster %s, and these flags lead to cluster %s; if that is meant, add --cluster-id=%[3]s", name, before, now)
			}
			f.Contexts[name] = saved
			return nil
		})
		if err != nil {
			return err
		}
		return show(file, name).print(printer)
	}
	return cmd
}
