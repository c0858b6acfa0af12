package raftfsm

import (
	"syscall"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

func TestOnlyRaftsErrorsThatAreNotRoutineAreWarnings(t *testing.T) {
	core, logs := observer.New(zap.InfoLevel)
	logger := raftLogger(t.Context(), zap.New(core))
	logger.Error("failed to get log", "index", 1, "error", raft.ErrLogNotFound)
	logger.Error("failed to take snapshot", "error", raft.ErrNothingNewToSnapshot)
	logger.Error("failed to heartbeat to", "peer", "a", "error", syscall.ECONNREFUSED)
	require.Zero(t, logs.Len())
	logger.Error("failed to take snapshot", "servers", hclog.Fmt("%v", 1), "error", syscall.ENOSPC)
	require.Equal(t, 1, logs.FilterLevelExact(zap.WarnLevel).Len())
}
