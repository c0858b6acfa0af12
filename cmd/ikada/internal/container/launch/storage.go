package launch

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/container/tools"
)

// format is what kafka-storage was asked to put into a new cluster. Ikada has no such step, so it waits in a file
// until the broker starts.
type format struct{ ClusterID, User, Password string }

const formatFile = "format.json"

// Storage is kafka-storage.
func Storage() *cobra.Command {
	cmd := &cobra.Command{Use: "kafka-storage", Short: "Make a cluster ID, or note the ID and the user of a new cluster"}
	cmd.AddCommand(formatCommand(imagePaths), &cobra.Command{
		Use: "random-uuid", Short: "Print a new cluster ID", Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			id := make([]byte, 16)
			_, _ = rand.Read(id) // It never fails.
			id[0] &= 0x7f        // The text then cannot begin with a dash, as a flag does.
			fmt.Fprintln(cmd.OutOrStdout(), base64.RawURLEncoding.EncodeToString(id))
		},
	})
	return cmd
}

func formatCommand(places paths) *cobra.Command {
	cmd := &cobra.Command{Use: "format", Short: "Note the ID and the user of a new cluster", Args: cobra.NoArgs}
	var f format
	cmd.Flags().StringVarP(&f.ClusterID, "cluster-id", "t", "", "the `ID` of a new cluster, unless CLUSTER_ID is set")
	credentials := cmd.Flags().StringArrayP("add-scram", "S", nil, "one user, as `MECHANISM=[name=NAME,password=PASSWORD]`")
	cmd.Flags().StringP("config", "c", "", "not needed: a broker prepares its own directories")
	cmd.Flags().BoolP("ignore-formatted", "g", false, "not needed: existing data is always kept")
	cmd.Flags().BoolP("standalone", "s", false, "not needed: a broker that names only itself founds a cluster")
	cmd.RunE = func(*cobra.Command, []string) error {
		for _, text := range *credentials {
			credential, err := tools.ParseCredential(text)
			switch {
			case err != nil:
				return err
			case credential.User == "":
				return errors.New("--add-scram needs name=NAME")
			case f.User != "" && (credential.User != f.User || credential.Password != f.Password):
				return errors.New("--add-scram can create only one user, with one password; create the others with kafka-configs once the broker runs")
			}
			f.User, f.Password = credential.User, credential.Password
		}
		data, err := json.Marshal(f)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(places.state, formatFile), data, 0o600)
	}
	return cmd
}

// applyFormat passes what kafka-storage has noted on to the broker.
func (n *node) applyFormat() error {
	data, err := os.ReadFile(filepath.Join(n.state, formatFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var f format
	if err == nil {
		err = json.Unmarshal(data, &f)
	}
	if err != nil {
		return fmt.Errorf("cannot read what kafka-storage has noted: %w", err)
	}
	settings, err := n.preview()
	if err != nil {
		return err
	}
	// Scripts make up an ID at each start, and count on existing data to keep its own.
	if f.ClusterID != "" && n.given["cluster.id"] == "" && !exists(settings.Node().MetadataDir) {
		n.set("cluster.id", f.ClusterID)
	}
	if f.User == "" {
		return nil
	}
	// The only user whom a broker creates by itself is the first administrator, who is a super user.
	if enforced, supers, _ := settings.Authorization(); n.given["cluster.admin.user"] != "" || enforced && !slices.Contains(supers, "User:"+f.User) {
		return fmt.Errorf("the user %q of --add-scram becomes the first administrator, so with ACLs it must be in super.users, "+
			"and cluster.admin.user must be unset", f.User)
	}
	n.set("cluster.admin.user", f.User)
	n.set("cluster.admin.password", f.Password)
	return nil
}
