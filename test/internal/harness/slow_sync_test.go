package harness

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSlowSyncDelaysFilesAndDirectories(t *testing.T) {
	sources, err := delayedSources("../../../internal/vfs", 2*time.Millisecond)
	require.NoError(t, err)
	var all string
	for _, source := range sources {
		all += string(source)
	}
	assert.Contains(t, all, "Sync() error { defer delaySync();")
	assert.Contains(t, all, "SyncDir(dir string) error { defer delaySync();")
	assert.Contains(t, all, "NsecToTimespec(2000000)")
}
