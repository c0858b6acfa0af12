package server

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/broker/recovery"
	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/raftfsm"
)

// Recover is `ikada cluster recover`.
func Recover() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover [server.properties]",
		Short: "Restart a cluster that has lost most of its voters for good",
		Long: `Make one stopped broker the only voter of its cluster, with its own metadata or with a
file from 'ikada meta backup'. The command works on that broker's data directory, which it
finds as 'ikada serve' does. It shows what may be lost, and changes nothing without --execute.

Run it with --execute on one broker only. Choose the survivor with the highest Raft term
and, among equals, the highest metadata version; the command prints both. Then start that
broker. The other brokers rejoin with their data, and the cluster promotes new voters
automatically. Partitions stay offline until every broker is running, replaced or removed.

JSON: {cluster_id, generation, backup, term, metadata_version, timestamp_ms, broker, broker_ids,
topic_count, partition_count, strays, warnings, executed, old_metadata_dir}. backup and
old_metadata_dir are left out where there is none.`,
		Example: `  # What would happen
  ikada cluster recover --data-dir /var/lib/ikada

  ikada cluster recover --data-dir /var/lib/ikada --execute

  # No broker has its metadata, and broker 4 joined after the backup
  ikada cluster recover server.properties --backup meta.backup --added-brokers 4 --execute`,
		Args: cobra.MaximumNArgs(1),
	}
	var request recovery.Request
	addShorthandFlags(cmd, "data-dir", "join", "secret-file")
	sourcesOf := AddSources(cmd)
	cmd.Flags().StringVar(&request.BackupFile, "backup", "", "restore this `FILE` instead of the broker's own metadata")
	cmd.Flags().Int32SliceVar(&request.AddedBrokers, "added-brokers", nil, "also wait for these `IDS`, which joined after the metadata was taken")
	cmd.Flags().BoolVar(&request.Execute, "execute", false, "carry the recovery out")
	printer, refuseClientFlags := output.AddTextFlag(cmd), client.HideFlags(cmd, "a recovery works on the data directory of a stopped broker")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := refuseClientFlags(); err != nil {
			return err
		}
		settings, err := sourcesOf.load(args)
		if err != nil {
			return err
		}
		request.Env, request.RaftBackend, request.Node = env.OS(), raftfsm.BoltBackend(), settings.Node()
		outcome, err := recovery.RecoverQuorum(cmd.Context(), request)
		if err != nil {
			return fmt.Errorf("cannot recover: %w", err)
		}
		report := newRecoveryReport(request, outcome)
		if err := printer.PrintLines(report, report.lines()); err != nil {
			return err
		}
		if !request.Execute {
			output.ReportDryRun(cmd, "nothing has changed; add --execute to recover", "")
		}
		return nil
	}
	return cmd
}
