package backups

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ikada-io/ikada/internal/admin"
)

func TestAStatusClaimsOnlyWhatIsKnown(t *testing.T) {
	sound := admin.BackupStatus{Store: "s3://backups/prod", Active: true, SnapshotAt: 1, Keys: []string{"key"}, LagSeconds: 2}
	status := StatusOf(sound, false)
	assert.Equal(t, []any{"ok", new(2.0), new(0)}, []any{status.State, status.LagSeconds, status.Behind})
	assert.Empty(t, status.Warnings)

	status = StatusOf(sound, true)
	assert.Equal(t, "unknown", status.State)
	assert.Nil(t, status.LagSeconds)

	silent := sound
	silent.Unanswered, silent.Problems, silent.Keys = 1, []admin.Problem{{What: "broker 2 does not answer"}}, nil
	status = StatusOf(silent, false)
	assert.Equal(t, "unhealthy", status.State)
	assert.Nil(t, status.LagSeconds)
	assert.Nil(t, status.Behind)
	assert.Len(t, status.Warnings, 1)

	assert.Equal(t, "off", StatusOf(admin.BackupStatus{Unanswered: 1, Problems: silent.Problems}, false).State)
}
