package config

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlySomeOfTheLogDirsCanBeCordoned(t *testing.T) {
	t.Parallel()
	for cordoned, want := range map[string]string{
		"":      "",
		"/b/":   "",
		"a":     "",
		"/c":    `"/c" is not one of the log directories`,
		"*":     "leaves no log directory",
		"a, /b": "leaves no log directory",
	} {
		_, err := Load(Sources{Overrides: map[string]string{"log.dirs": "a,/b", CordonedLogDirsKey: cordoned}})
		if want == "" {
			require.NoError(t, err, cordoned)
		} else {
			require.ErrorContains(t, err, want, cordoned)
		}
	}
	require.NoError(t, CheckCordoned([]string{"/gone", "/a"}, []string{"/a", "/b"}, []string{"/gone"}))
}
