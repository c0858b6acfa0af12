package logdirs

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// listedDir and listedReplica are a directory and a replica in JSON output. Their field names are
// promises to scripts.
type listedDir struct {
	Broker        int32           `json:"broker"`
	Path          string          `json:"path"`
	State         string          `json:"state"`
	Reason        string          `json:"reason"`
	Cordoned      bool            `json:"cordoned"`
	HoldsMetadata bool            `json:"holds_metadata"`
	Bytes         output.Bytes    `json:"bytes"`
	FreeBytes     *int64          `json:"free_bytes"`
	TotalBytes    *int64          `json:"total_bytes"`
	Replicas      []listedReplica `json:"replicas"`
}

type listedReplica struct {
	operations.Partition
	Bytes    output.Bytes `json:"bytes"`
	MovingTo string       `json:"moving_to"`
	Copied   output.Bytes `json:"copied_bytes"`
}

func listCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list [ID]",
		Short: "List log directories, with their replicas and free space",
		Long: `List the log directories of one broker, or of all that are running, and the replicas that
are moving between them. The state is online, full, slow, failed or missing. A cordoned
directory gets no new replicas. METADATA marks the directory that holds the broker's copy of
the cluster's metadata. FREE is that of the file system, which directories may share.

JSON: an array of {broker, path, state, reason, cordoned, holds_metadata, bytes, free_bytes,
total_bytes, replicas}. replicas is an array of {topic, partition, bytes, moving_to,
copied_bytes}. free_bytes and total_bytes are null if they are unknown.`,
		Example: `  ikada broker dirs list
  ikada broker dirs list 1 --replicas`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cluster.Complete(operations.Brokers),
	}
	allReplicas := cmd.Flags().Bool("replicas", false, "also list the replicas that are not moving")
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if len(args) > 0 {
			broker, dirs, err := readRunning(ctx, c, args[0])
			if err != nil {
				return err
			}
			return printDirs(printer, dirs.list(broker), *allReplicas)
		}
		status, err := c.Ikada.Status(ctx)
		if err != nil {
			return err
		}
		listed := []listedDir{}
		for _, broker := range status.Brokers {
			if broker.State == operations.Fenced {
				output.Report(cmd.ErrOrStderr(), fmt.Errorf("broker %d is down, so its directories are not listed", broker.ID))
				continue
			}
			dirs, err := Read(ctx, c, broker.ID)
			if err != nil {
				return err
			}
			listed = append(listed, dirs.list(broker)...)
		}
		return printDirs(printer, listed, *allReplicas)
	})
	return cmd
}

func (d *Dirs) list(broker admin.Broker) (listed []listedDir) {
	partitions := d.partitions()
	for _, described := range d.byPath.Sorted() {
		known := reported(broker, described.Dir)
		dir := listedDir{
			Broker: d.broker, Path: described.Dir, State: known.State, Reason: known.Reason, Cordoned: described.IsCordoned, HoldsMetadata: known.HoldsMetadata,
			FreeBytes: admin.Known(described.UsableBytes), TotalBytes: admin.Known(described.TotalBytes), Replicas: []listedReplica{},
		}
		if described.Err != nil && dir.State != "missing" { // The metadata may not have heard of it yet.
			dir.State = "failed"
		}
		for _, p := range partitions {
			if replica, future := d.current[p], d.futures[p]; replica.Dir == dir.Path {
				dir.Bytes += output.Bytes(replica.Size)
				dir.Replicas = append(dir.Replicas, listedReplica{p, output.Bytes(replica.Size), future.Dir, output.Bytes(future.Size)})
			}
		}
		listed = append(listed, dir)
	}
	return listed
}

func printDirs(printer output.Printer, listed []listedDir, allReplicas bool) error {
	dirs := output.NewTable("BROKER", "DIRECTORY", "STATE", "METADATA", "REPLICAS", "SIZE", "FREE")
	replicas := output.NewTable("BROKER", "DIRECTORY", "TOPIC", "PARTITION", "SIZE", "MOVING-TO", "COPIED")
	for _, dir := range listed {
		state, metadata, free := dir.State, "", ""
		if dir.Cordoned {
			state += ",cordoned"
		}
		if dir.HoldsMetadata {
			metadata = "yes"
		}
		if dir.FreeBytes != nil {
			free = output.Bytes(*dir.FreeBytes).String()
		}
		if dir.State == "failed" || dir.State == "missing" { // What it holds is unknown.
			dirs.Add(dir.Broker, dir.Path, state, metadata, "", "", free)
			continue
		}
		dirs.Add(dir.Broker, dir.Path, state, metadata, len(dir.Replicas), dir.Bytes, free)
		for _, r := range dir.Replicas {
			if r.MovingTo != "" {
				replicas.Add(dir.Broker, dir.Path, r.Topic, r.Index, r.Bytes, r.MovingTo, r.Copied)
			} else if allReplicas {
				replicas.Add(dir.Broker, dir.Path, r.Topic, r.Index, r.Bytes, "", "")
			}
		}
	}
	return printer.Print(listed, dirs, replicas)
}
