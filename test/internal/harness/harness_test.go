package harness

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCheckReportsCrashesAndUnaskedExits(t *testing.T) {
	for script, want := range map[string]string{
		"echo starting; echo 'WARNING: DATA RACE'; echo Read at": "logged:\nWARNING: DATA RACE\nRead at",
		"echo 'panic: index out of range' >&2":                   "logged:\npanic: index out of range",
		"echo 'no panic: only text'; exit 3":                     "ended by itself: exit status 3\nno panic: only text",
	} {
		run, err := startProcess([]string{"sh", "-c", script}, filepath.Join(t.TempDir(), "log"))
		require.NoError(t, err)
		<-run.exited
		b := &Broker{cluster: &Cluster{System: Ikada}, runs: []*process{run}}
		assert.ErrorContains(t, b.check(), want)

		_, err = b.WaitExit(t.Context())
		require.NoError(t, err)
		assert.Equal(t, strings.HasPrefix(want, "logged"), b.check() != nil, "only an exit can be expected")
	}
}

func TestCachedFillsOnceAndStartsOverAfterAFailure(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", "")
	interrupted := errors.New("interrupted")
	_, err := Cached("thing", func(dir string) error {
		return errors.Join(interrupted, os.WriteFile(filepath.Join(dir, "partial"), nil, 0o644))
	})
	require.ErrorIs(t, err, interrupted)

	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			dir, err := Cached("thing", func(dir string) error { return os.Mkdir(filepath.Join(dir, "once"), 0o755) })
			assert.NoError(t, err)
			assert.DirExists(t, filepath.Join(dir, "once"))
			assert.NoFileExists(t, filepath.Join(dir, "partial"))
		})
	}
	callers.Wait()
}
