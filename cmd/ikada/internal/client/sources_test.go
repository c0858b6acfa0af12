package client

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/config"
)

// This test connects to nothing, which lets it cover the default address.
func TestTheDefaultAddressIsUsedOnlyIfNothingNamesAnother(t *testing.T) {
	for _, variable := range []string{config.BootstrapServerVariable, fileVariable} {
		t.Setenv(variable, "")
		require.NoError(t, os.Unsetenv(variable))
	}
	list, err := new(Flags).bootstrapServers(config.Client{}, "")
	require.NoError(t, err)
	require.Equal(t, config.DefaultAddress, list)

	t.Setenv(fileVariable, "")
	_, err = new(Flags).bootstrapServers(config.Client{}, "")
	require.ErrorContains(t, err, "$IKADA_CLIENT_COMMAND_CONFIG is empty")

	list, err = new(Flags).bootstrapServers(config.Client{Bootstrap: "file:1", HasBootstrap: true}, "client.properties")
	require.NoError(t, err)
	require.Equal(t, "file:1", list)

	t.Setenv(config.BootstrapServerVariable, "")
	_, err = new(Flags).bootstrapServers(config.Client{}, "")
	require.ErrorContains(t, err, "$IKADA_BOOTSTRAP_SERVER is empty")
}
