// Package logs has `ikada log`, which reads a broker's files without a broker.
package logs

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage"
)

// Command is `ikada log`, with the given subcommands beside its own.
func Command(others ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "log",
		Short: "Print or check the partitions in a data directory, without a broker",
		Example: `  ikada log dump /var/lib/ikada/orders-0
  ikada log verify /var/lib/ikada`,
	}
	cmd.AddCommand(dumpCommand(), verifyCommand())
	cmd.AddCommand(others...)
	return cmd
}

func find(path string) ([]storage.OfflineLog, error) {
	found, err := storage.FindOfflineLogs(vfs.OS{}, path)
	if err == nil && len(found) == 0 {
		err = fmt.Errorf("%s holds no partitions; name one broker's data directory, or a directory such as orders-0 in it", path)
	}
	return found, err
}
