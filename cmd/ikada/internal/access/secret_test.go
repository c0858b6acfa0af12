package access

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/internal/vfs"
)

func TestRootRotatesASecretAndItsOwnerCanStillReadIt(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file away")
	}
	path := filepath.Join(t.TempDir(), "cluster.secret")
	require.NoError(t, os.WriteFile(path, []byte(secret.New()), 0o400))
	require.NoError(t, os.Chown(path, 1234, 5678))
	_, err := rotate(path, "add")
	require.NoError(t, err)
	info, err := os.Stat(path)
	require.NoError(t, err)
	owner := info.Sys().(*syscall.Stat_t)
	require.Equal(t, []uint32{1234, 5678, 0o400}, []uint32{owner.Uid, owner.Gid, uint32(info.Mode())})
}

func TestARotationThroughALinkChangesTheFileItself(t *testing.T) {
	path, link := filepath.Join(t.TempDir(), "cluster.secret"), filepath.Join(t.TempDir(), "link")
	require.NoError(t, createSecret(path))
	require.NoError(t, os.Symlink(path, link))
	_, err := rotate(link, "add")
	require.NoError(t, err)
	secrets, err := secret.Read(vfs.OS{}, path)
	require.NoError(t, err)
	require.Len(t, secrets, 2)
}
