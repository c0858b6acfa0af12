package logdirs

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAStartRemovesOnlyTheMarksOfForget(t *testing.T) {
	m := newMachine(t)
	m.start("ab")
	others := []string{
		"/a/forget-dir.orders-0/00000000000000000000.log", "/a/forget-dir.0123456789abcd-0/log.state", "/a/forget-dir.0123456789abcdef/notes",
		"/a/forget-dir.sh", "/a/forget-dir.", "/a/" + forgetMark("/b") + ".txt",
	}
	for _, path := range others {
		m.put(path, "kept")
	}
	m.empty("/b")
	require.NoError(t, Forget(m.options("ab"), "/b"))

	m.finds("ab", "/a (store) /b")
	for _, path := range others {
		require.Equal(t, "kept", m.get(path))
	}
	_, err := m.Size("/a/" + forgetMark("/b"))
	require.Error(t, err)
}
