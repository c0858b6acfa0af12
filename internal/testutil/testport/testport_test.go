package testport

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPortBlockHasOneHolder(t *testing.T) {
	block, err := Reserve()
	require.NoError(t, err)
	_, err = claimBlock(block.guardPort)
	require.Error(t, err)

	outsider, err := net.Listen("tcp", block.Addr(portsPerBroker-1))
	require.NoError(t, err)
	defer outsider.Close()
	require.NoError(t, block.Release())
	_, err = claimBlock(block.guardPort)
	require.Error(t, err, "one of the block's ports is in use")
}
