package loglevel

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

func TestLevelsDecideWhatReachesTheSuppliedLogger(t *testing.T) {
	supplied, observed := observer.New(zap.InfoLevel)
	log, levels := Wrap(zap.New(supplied).Named("program"))
	raft := log.Named("raft").With(zap.Int("term", 1))
	logged := func() (messages []string) {
		log.Debug("debug")
		log.Info("info")
		raft.Debug("raft debug")
		raft.Error("raft error")
		for _, entry := range observed.TakeAll() {
			messages = append(messages, entry.Message)
		}
		return messages
	}
	require.Equal(t, []string{"info", "raft error"}, logged())
	require.Equal(t, "INFO", levels.Describe()["raft"])

	require.NoError(t, levels.Change(map[string]*string{"raft": new("DEBUG")}, false))
	require.Equal(t, []string{"info", "raft debug", "raft error"}, logged())
	require.NoError(t, levels.Change(map[string]*string{"raft": new("OFF"), root: new("trace")}, false))
	require.Equal(t, []string{"debug", "info"}, logged())
	require.NoError(t, levels.Change(map[string]*string{"raft": nil, root: new("WARN")}, false))
	require.Equal(t, []string{"raft error"}, logged())

	require.NoError(t, levels.Change(map[string]*string{root: new("DEBUG")}, true))
	require.ErrorIs(t, levels.Change(map[string]*string{"api": new("DEBUG"), "kafka.log": new("DEBUG")}, false), kerr.InvalidConfig)
	require.ErrorIs(t, levels.Change(map[string]*string{"api": new("LOUD")}, false), kerr.InvalidConfig)
	require.ErrorIs(t, levels.Change(map[string]*string{root: nil}, false), kerr.InvalidRequest)
	for logger, level := range levels.Describe() {
		require.Equal(t, "WARN", level, logger)
	}
}

func TestADiscardingLoggerIsOff(t *testing.T) {
	_, levels := Wrap(zap.NewNop())
	require.Equal(t, "OFF", levels.Describe()[root])
}
