package secret

import (
	"io/fs"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/vfs"
)

func TestOnlyWhatIsPlainlyAPathIsShown(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	require.NoError(t, os.WriteFile("odd$name", nil, 0o600))
	for _, path := range []string{"odd$name", "./absent", "../absent", dir + "/no/such/file", "absent.pem", "cluster.secret", "/no/such/admin.password", "/no/such/client.properties"} {
		assert.Equal(t, path, ShowPath(path))
	}
	for _, text := range []string{New(), New() + "\n" + New(), "hunter2", "hunter.two", "top.secret", "my.password", "/aHVudGVy", "/aHVu/dGVy", "aHVu/dGVy", "a=1\nb=ca.pem"} {
		_, err := Read(vfs.OS{}, text)
		require.ErrorIs(t, err, fs.ErrNotExist)
		assert.NotContains(t, err.Error(), text)
		assert.ErrorContains(t, err, "cluster.secret.file")
	}
}
