package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/cmd/ikada/internal/confirm"
)

func TestEveryCommandIsKnownToBeDestructiveOrNot(t *testing.T) {
	require.NoError(t, confirm.Check(allCommands(newRoot())))
}
