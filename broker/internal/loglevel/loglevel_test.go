package loglevel

import (
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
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
		observed.TakeAll()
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

func TestNoLevelHidesAChangeOfLevels(t *testing.T) {
	supplied, observed := observer.New(zap.WarnLevel)
	_, levels := Wrap(zap.New(supplied))
	for _, validateOnly := range []bool{true, false, false} {
		require.NoError(t, levels.Change(map[string]*string{root: new("OFF")}, validateOnly, zap.String("principal", "User:ana")))
	}
	require.Equal(t, 2, observed.Len())
	require.Equal(t, 2, observed.FilterField(zap.String("principal", "User:ana")).Len())
}

func TestEveryLoggerThatTheBrokerNamesIsListed(t *testing.T) {
	naming, named := regexp.MustCompile(`(?i)log(?:ger)?(?:\(\))?\.Named\("([^"]+)"\)`), map[string]bool{root: true}
	repository := os.DirFS("../../..")
	for _, dir := range []string{"broker", "internal", "metadata", "raftfsm", "replication", "storage"} {
		require.NoError(t, fs.WalkDir(repository, dir, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			source, err := fs.ReadFile(repository, path)
			for _, match := range naming.FindAllSubmatch(source, -1) {
				named[string(match[1])] = true
			}
			return err
		}))
	}
	require.Equal(t, slices.Sorted(maps.Keys(named)), loggers)
}
