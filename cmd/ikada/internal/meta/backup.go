package meta

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/raftfsm"
)

// savedBackup is the JSON output. Its field names are promises to scripts.
type savedBackup struct {
	File       string       `json:"file"`
	ClusterID  string       `json:"cluster_id"`
	Version    uint64       `json:"metadata_version"`
	Partitions int          `json:"partition_count"`
	Bytes      output.Bytes `json:"bytes"`
}

func backupCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the cluster's metadata, for 'ikada cluster recover'",
		Long: `Save the brokers, topics, replica assignments, settings, ACLs and users to a file that only
you can read. The file holds no passwords, but it holds salted SCRAM keys, against which a
password could be guessed. Records and committed offsets are not in it. An earlier backup of
the same cluster under that name is replaced in one step; any other file is left alone. The
cluster must have a controller.

JSON: {file, cluster_id, metadata_version, partition_count, bytes}.`,
		Example: `  ikada meta backup meta.backup
  ikada meta backup -b a:9092 /var/backups/meta.backup`,
		Args: cobra.ExactArgs(1),
	}
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		saved, err := saveBackup(ctx, c, args[0])
		if err != nil {
			return fmt.Errorf("cannot back up to %s: %w", args[0], err)
		}
		table := output.NewTable("FILE", "CLUSTER", "VERSION", "PARTITIONS", "SIZE")
		table.Add(saved.File, saved.ClusterID, saved.Version, saved.Partitions, saved.Bytes)
		return printer.Print(saved, table)
	})
	return cmd
}

func saveBackup(ctx context.Context, c *client.Client, path string) (savedBackup, error) {
	if err := checkReplaceable(path); err != nil {
		return savedBackup{}, err
	}
	data, err := c.Ikada.Backup(ctx)
	if err != nil {
		return savedBackup{}, err
	}
	var backup raftfsm.Backup
	if err := backup.UnmarshalBinary(data); err != nil {
		return savedBackup{}, fmt.Errorf("the broker's backup cannot be read: %w", err)
	}
	if err := checkSameCluster(path, backup.Image.Cluster().ID); err != nil {
		return savedBackup{}, err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return savedBackup{}, err
	}
	defer dir.Close()
	if err := replaceFile(path, data); err != nil {
		return savedBackup{}, err
	}
	image := backup.Image
	return savedBackup{path, image.Cluster().ID, image.Version(), image.PartitionCount(), output.Bytes(len(data))}, dir.Sync()
}

// replaceFile does not let the file keep a wider mode than 0600, as renameio.WriteFile would.
func replaceFile(path string, data []byte) error {
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = file.CloseAtomicallyReplace()
	}
	return errors.Join(err, file.Cleanup())
}

// checkSameCluster protects the backup of a cluster that has lost its metadata. Its brokers may have founded a new
// one, whose scheduled backup would replace the only file from which the old one can be recovered.
func checkSameCluster(path, clusterID string) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var earlier raftfsm.Backup
	if err == nil && earlier.UnmarshalBinary(data) == nil && earlier.Image.Cluster().ID != clusterID {
		return fmt.Errorf("the file is a backup of cluster %s, and this is cluster %s; name another file, or delete that one", earlier.Image.Cluster().ID, clusterID)
	}
	return err
}

// checkReplaceable accepts a name that is free, or that of an empty file or a backup.
func checkReplaceable(path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errors.New("it is not a regular file")
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, 32))
	if len(start) > 0 && errors.Is(new(raftfsm.Backup).UnmarshalBinary(start), raftfsm.ErrNotBackup) {
		return errors.New("the file exists, and is not a backup")
	}
	return err
}
