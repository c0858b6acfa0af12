package frame_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/frame"
)

type message struct {
	Text    string `cbor:"1,keyasint"`
	Numbers []int  `cbor:"2,keyasint"`
}

func TestAFrameHoldsAnyBytesAndLongListsAndIsReadExactly(t *testing.T) {
	sent := message{"not \xff text", make([]int, 200_000)}
	var wire bytes.Buffer
	require.NoError(t, frame.Write(&wire, sent))
	wire.WriteString("rest")
	var received message
	require.NoError(t, frame.Read(&wire, frame.MaxBytes, &received))
	require.Equal(t, sent, received)
	require.Equal(t, "rest", wire.String())
}

func TestUnknownFieldsAndOversizedFramesAreRefused(t *testing.T) {
	newer, err := frame.Marshal(0, map[int]string{1: "known", 3: "unknown"})
	require.NoError(t, err)
	require.ErrorContains(t, frame.Unmarshal(newer, new(message)), "unknown field")
	require.ErrorContains(t, frame.Read(bytes.NewReader([]byte{0, 0, 0, 11}), 10, new(message)), "11 bytes exceeds the limit of 10")
}
