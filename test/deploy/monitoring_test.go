//go:build dist

package deploy_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPromtoolAcceptsTheAlerts(t *testing.T) {
	require.Contains(t, run(t, checkout, "promtool", "check", "rules", "deploy/monitoring/alerts.yaml"), "SUCCESS")
	require.Contains(t, run(t, "", "promtool", "test", "rules", "alerts_test.yaml"), "SUCCESS")
}

func TestPromtoolAcceptsTheDashboardsQueries(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal([]byte(read(t, "deploy/monitoring/grafana.json")), &dashboard))
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, panel := range dashboard.Panels {
		require.NotEmpty(t, panel.Targets)
		for j, target := range panel.Targets {
			rules += fmt.Sprintf("  - {record: panel_%d_%d, expr: %q}\n", i, j, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	path := t.TempDir() + "/rules.yaml"
	require.NoError(t, os.WriteFile(path, []byte(rules), 0o644))
	require.Regexp(t, `SUCCESS: [1-9]\d* rules found`, run(t, "", "promtool", "check", "rules", path))
}
