package server

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/broker/recovery"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/raftfsm"
)

// ForgetDir is `ikada log forget-dir`.
func ForgetDir() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forget-dir DIR [server.properties]",
		Short: "Tell a broker that a missing directory is gone for good",
		Long: `Give up a directory that a broker misses: one that is empty, or that log.dirs no longer names.
Run it on the broker's machine, with the broker's file of settings or with --data-dir naming
one of its other directories. The broker may be running.

It takes effect at the broker's next start, unless the directory is back by then. The broker
then copies the directory's replicas from other brokers. A partition that had its only
complete copy there stays offline until 'ikada elect --unclean' accepts the loss. If the
directory held the metadata store, the broker rejoins its cluster as a new node. A cluster's
only broker cannot, and needs 'ikada cluster recover' with a backup of the metadata.`,
		Example: `  ikada log forget-dir /mnt/disk2/ikada /etc/ikada/server.properties
  ikada log forget-dir /mnt/disk2/ikada --data-dir /mnt/disk1/ikada`,
		Args: cobra.RangeArgs(1, 2),
	}
	addShorthandFlags(cmd, "data-dir")
	sourcesOf := AddSources(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		settings, err := sourcesOf.load(args[1:])
		if err != nil {
			return err
		}
		if err := recovery.ForgetDir(env.OS(), raftfsm.BoltBackend(), settings.Node(), args[0]); err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is given up at the broker's next start, unless log.dirs names it then and it still has its data\n", args[0])
		return err
	}
	return cmd
}
