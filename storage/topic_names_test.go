package storage

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
)

func TestATopicMayBeNamedLikeAnyEntryOfALogDirectory(t *testing.T) {
	const token = ".0123456789abcdef"
	options := optionsFor(memfs.New(1<<40), "/data")
	m, err := Open(options)
	require.NoError(t, err)
	m.EnableJournal()
	var created []ID
	for _, name := range []string{
		fallbackDir, fallbackDirName(2), journalDir, ballastDir, lockFile, cleanShutdownFile, stateFile, "orders-0",
		"orders-0" + token + deletedSuffix, "orders-0" + token + straySuffix, "orders-0" + token + futureSuffix,
	} {
		for _, topic := range []string{name, name + ".", name + "-"} {
			for partition := range int32(3) {
				id := ID{TopicID: [16]byte{1, byte(len(created))}, Topic: topic, Partition: partition}
				l, err := m.Create(id, plain(1000))
				require.NoError(t, err)
				_, err = l.Append(batch.Build([]batch.Record{{Value: []byte("kept")}}), 0)
				require.NoError(t, err)
				created = append(created, id)
			}
		}
	}
	require.NoError(t, m.Close(0))

	m, err = Open(options)
	require.NoError(t, err)
	var found []ID
	for _, l := range m.Logs() {
		found = append(found, l.ID())
		require.EqualValues(t, 1, l.LogEndOffset(), l.Dir())
	}
	require.NoError(t, m.Close(0))
	require.ElementsMatch(t, created, found)
}
