package stream

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestMessagesRoundTripAtTheirStatedSize(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hello := rapid.Make[Hello]().Draw(t, "hello")
		require.Len(t, hello.Append(nil), HelloSize)
		require.Equal(t, hello, ReadHello(hello.Append(nil)))
		position := rapid.Make[Position]().Draw(t, "position")
		require.Len(t, position.Append(nil), PositionSize)
		require.Equal(t, position, ReadPosition(position.Append(nil)))
		entry := rapid.Make[Entry]().Draw(t, "entry")
		require.Len(t, entry.Append(nil), EntrySize)
		require.Equal(t, entry, ReadEntry(entry.Append(nil)))
	})
}
