package preflight

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/objectstore"
	"github.com/ikada-io/ikada/internal/testutil/testcert"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
)

func TestTheFilesOfTheStoreAreReadOrRefused(t *testing.T) {
	files, authority := memfs.New(1<<20), testcert.NewAuthority("store")
	for path, text := range map[string]string{"/key": "\uFEFFhunter2\r\n", "/ini": "[default]\nkey=hunter2\n", "/empty": "", "/ca": authority.CertificatePEM()} {
		require.NoError(t, vfs.WriteFile(files, path, []byte(text)))
	}
	const keyFile, caFile = "cluster.remote.secret.access.key.file", "cluster.remote.ca.file"
	read := func(changes map[string]string) (objectstore.Options, error) {
		overrides := map[string]string{"cluster.remote.access.key.id": "id", keyFile: "/key", caFile: "/ca"}
		maps.Copy(overrides, changes)
		settings, err := config.Load(config.Sources{Overrides: overrides})
		require.NoError(t, err)
		return StoreOptions(settings, env.Env{FS: files})
	}
	options, err := read(nil)
	require.NoError(t, err)
	require.Equal(t, "hunter2", options.SecretAccessKey)
	require.True(t, authority.Client().RootCAs.Equal(options.Authorities))

	for _, c := range [][3]string{
		{keyFile, "hunter2", "cannot read " + keyFile}, {keyFile, "/ini", "must hold one line"}, {keyFile, "/empty", "must hold one line"},
		{caFile, "/missing", "cannot read " + caFile}, {caFile, "/key", "no certificate in PEM format"},
	} {
		_, err := read(map[string]string{c[0]: c[1]})
		require.ErrorContains(t, err, c[2])
		require.NotContains(t, err.Error(), "hunter2")
	}
}
