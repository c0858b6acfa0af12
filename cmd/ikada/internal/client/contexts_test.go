package client

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/cmd/ikada/internal/contextfile"
	"github.com/ikada-io/ikada/internal/config"
)

// This test connects to nothing, which lets it cover every mix of the sources, those that end at the default address too.
func TestAContextsPasswordGoesOnlyToItsOwnAddress(t *testing.T) {
	write := func(text string) string {
		path := filepath.Join(t.TempDir(), "file")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	const saved = "contexts: {prod: {bootstrap-server: 'prod:1', cluster-id: ID, user: ann, password: secret}}\n"
	files := []string{write(saved), write(saved + "current: prod")}
	withAddress, withoutAddress := write("bootstrap.servers=file:1"), write("security.protocol=PLAINTEXT")
	sources := [][]string{
		{"--context", "prod"}, {"-b", "flag:1"}, {"--command-config", withAddress}, {"--command-config", withoutAddress},
		{config.ContextVariable, "prod"}, {config.BootstrapServerVariable, "variable:1"}, {fileVariable, withAddress}, {fileVariable, withoutAddress},
	}
	for mix := range 2 << len(sources) {
		current := mix >> len(sources)
		t.Setenv(contextfile.PathVariable, files[current])
		for _, entry := range os.Environ() {
			if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "IKADA_") && name != contextfile.PathVariable {
				t.Setenv(name, "")
				require.NoError(t, os.Unsetenv(name))
			}
		}
		var cmd cobra.Command
		flags, given := AddFlags(&cmd), map[string]string{}
		for i, source := range sources {
			if mix&(1<<i) == 0 {
				continue
			}
			if given[source[0]] = source[1]; source[0][0] == '-' {
				require.NoError(t, cmd.ParseFlags(source))
			} else {
				t.Setenv(source[0], source[1])
			}
		}
		conn, err := flags.resolve()
		if err != nil {
			require.Greater(t, len(given)+current, 1, "one source alone is refused: %v: %v", given, err)
			continue
		}
		address := strings.Join(conn.seeds, ",")
		require.Equal(t, address == "prod:1", conn.access.Password == "secret", given)
		require.Equal(t, address == "prod:1", conn.clusterID == "ID", given)
		switch {
		case given["--context"] != "":
			require.Equal(t, "prod:1", address, given)
			require.Empty(t, given["-b"]+given["--command-config"])
		case given["-b"] != "":
			require.Equal(t, "flag:1", address, given)
		case given["--command-config"] == withAddress:
			require.Equal(t, "file:1", address, given)
		case given[config.ContextVariable] != "":
			require.Equal(t, "prod:1", address, given)
			require.Len(t, given, 1)
		case current == 1 && address != "prod:1":
			require.Error(t, conn.choice.Overruled, "the current context is passed over in silence: %v", given)
		}
	}
}
