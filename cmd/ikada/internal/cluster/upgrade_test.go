package cluster

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/version"
)

func TestTheStatusSaysWhatFinalizingWillChange(t *testing.T) {
	printed := func(format string, inForce int32, supported ...int32) string {
		var text strings.Builder
		cmd, status := &cobra.Command{}, admin.Status{Level: inForce}
		cmd.SetOut(&text)
		printer := output.AddFlag(cmd)
		require.NoError(t, cmd.Flags().Set("output", format))
		for _, level := range supported {
			status.Brokers = append(status.Brokers, admin.Broker{MaxLevel: level})
		}
		require.NoError(t, printLevels(printer, status))
		return text.String()
	}
	require.NotContains(t, printed("table", 2, 2, 2), "CHANGE")
	require.Contains(t, printed("json", 2, 2, 2), `"changes": []`)

	require.Regexp(t, `\n\nCHANGE +LEVEL +AUTOMATIC +AFTER FINALIZING\nsync-by-default +3 +yes +Every write (?s:.*)\nlinks +3 +no +Links `, printed("table", 2, 2, 3))
	var status struct{ Changes []version.Change }
	require.NoError(t, json.Unmarshal([]byte(printed("json", 1, 3, 2)), &status))
	require.Equal(t, version.ChangesBetween(1, 3), status.Changes)

	require.Contains(t, printed("table", version.MaxLevel, version.MaxLevel+1), "This program knows no level above")
	require.NotContains(t, printed("table", version.MaxLevel+1, version.MaxLevel+1), "CHANGE")
}

func TestFinalizingBeforeAnyBrokerIsRestartedWarns(t *testing.T) {
	require.ErrorContains(t, unfinishedUpgrade(0, version.MaxLevel-1), "restart them with this binary")
	require.NoError(t, unfinishedUpgrade(version.MaxLevel-1, version.MaxLevel-1))
	require.NoError(t, unfinishedUpgrade(0, version.MaxLevel))
	require.NoError(t, unfinishedUpgrade(0, version.MaxLevel+1))
}
