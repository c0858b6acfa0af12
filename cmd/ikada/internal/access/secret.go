package access

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/internal/vfs"
)

// Secret is `ikada cluster secret`.
func Secret() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "secret FILE",
		Short: "Make or rotate the secret that brokers share",
		Long: `Write a new secret to a file that only you can read. Copy it to every broker, and name it in
cluster.secret.file.

To replace a secret, run this with --rotate add, then switch, then finish. After each step copy
the file to every broker. For cluster.secret.file, then restart them one at a time. A backup's
key, in cluster.remote.key.file, needs no restart.`,
		Example: `  ikada cluster secret cluster.secret
  ikada cluster secret cluster.secret --rotate add`,
		Args: cobra.ExactArgs(1),
	}
	step := cmd.Flags().String("rotate", "", "the `STEP` of a rotation: add, switch or finish")
	refuseClientFlags := client.HideFlags(cmd, "this command only writes a file")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := refuseClientFlags(); err != nil {
			return err
		}
		if !cmd.Flags().Changed("rotate") {
			err := createSecret(args[0])
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "Wrote a new secret to %s. Copy it to every broker, readable by the user that runs the broker, "+
					"and name it with --secret-file or cluster.secret.file.\n", args[0])
			}
			return err
		}
		next, err := rotate(args[0], strings.ToLower(*step))
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "Copy the file to every broker. If it is their cluster.secret.file, restart them one at a time; "+
				"a backup's key, in cluster.remote.key.file, needs no restart.%s\n", next)
		}
		return err
	}
	return cmd
}

func createSecret(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and a cluster may depend on it; to replace its secret, begin with --rotate add", path)
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(secret.New() + "\n")
	return errors.Join(err, file.Sync(), file.Close(), vfs.OS{}.SyncDir(filepath.Dir(path)))
}

// switched is the line that marks the second step of a rotation in the secret file, so that no step is
// skipped or repeated.
const switched = "# switched\n"

func rotate(path, step string) (next string, err error) {
	secrets, err := secret.Read(vfs.OS{}, path)
	if err != nil {
		return "", err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	due, lines := "add", []string{secrets[0], secret.New()}
	next = " Then go on with --rotate switch."
	if len(secrets) == 2 && strings.Contains(string(text), strings.TrimSpace(switched)) {
		due, lines, next = "finish", secrets[:1], ""
	} else if len(secrets) == 2 {
		due, lines, next = "switch", []string{switched + secrets[1], secrets[0]}, " Then go on with --rotate finish."
	}
	if step != due {
		return "", fmt.Errorf("the next step for %s is --rotate %s, not %q", path, due, step)
	}
	return next, rewrite(path, strings.Join(lines, "\n")+"\n")
}

// rewrite keeps the file's owner and mode, which are what lets the broker read it. It follows a symbolic link,
// because replacing the link would leave the old secret in the file that others know by its own name.
func rewrite(path, text string) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	old, err := os.Stat(path)
	if err != nil {
		return err
	}
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o600), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	owner := old.Sys().(*syscall.Stat_t)
	if err := pending.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
		return fmt.Errorf("%s would lose its owner: %w", path, err)
	}
	if _, err := pending.WriteString(text); err != nil {
		return err
	}
	if err := pending.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return vfs.OS{}.SyncDir(filepath.Dir(path))
}
