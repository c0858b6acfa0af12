package zerocopy

import (
	"bytes"
	"io"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// splitRecords gives sendfile another file than the one that ReadPart reads.
type splitRecords struct {
	testRecords
	forSendfile *os.File
}

func (r splitRecords) Descriptor() (int, int64, bool) {
	return int(r.forSendfile.Fd()), int64(r.from), true
}

func TestARangeIsCopiedFromWhereSendfileFailed(t *testing.T) {
	directory, err := os.Open(t.TempDir())
	require.NoError(t, err)
	defer directory.Close()
	short := newTestFile(t)
	require.NoError(t, os.Truncate(short.Name(), 100_000))

	for forSendfile, cause := range map[*os.File]error{directory: syscall.EINVAL, short.File: io.ErrUnexpectedEOF} {
		file, m := newTestFile(t), New()
		m.Bytes = append(m.Bytes, "head"...)
		require.NoError(t, AppendRecords(m, splitRecords{file.slice(7, 3*maxPiece), forSendfile}))
		m.Bytes = append(m.Bytes, "tail"...)
		client, server := tcpPair(t)
		got, err := deliver(t, m, client, server)
		require.NoError(t, err)
		require.True(t, bytes.Equal([]byte("head"+string(file.data[7:7+3*maxPiece])+"tail"), got))
		require.Len(t, file.sendfileErrors, 1)
		require.ErrorIs(t, file.sendfileErrors[0], cause)
	}
}

func TestAFileThatFailsUnderSendfileFailsInReadPart(t *testing.T) {
	file, m := newTestFile(t), New()
	require.NoError(t, AppendRecords(m, file.slice(0, 3*maxPiece)))
	require.NoError(t, os.Truncate(file.Name(), 100_000))
	client, server := tcpPair(t)
	got, err := deliver(t, m, client, server)
	require.Equal(t, io.EOF, err, "the error is ReadPart's")
	require.True(t, bytes.Equal(file.data[:100_000], got))
	require.Empty(t, file.sendfileErrors)
}

func TestAFailedSocketIsNotBlamedOnTheFile(t *testing.T) {
	file, m := newTestFile(t), New()
	defer m.Release()
	for range 32 {
		require.NoError(t, AppendRecords(m, file.slice(0, len(file.data))))
	}
	client, server := tcpPair(t)
	defer server.Close()
	require.NoError(t, client.Close())
	require.ErrorIs(t, m.Send(server), syscall.EPIPE)
	require.Empty(t, file.sendfileErrors)
}
