package zerocopy

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// testFile is a file of noise that counts its ranges that have not been released.
type testFile struct {
	*os.File
	data []byte
	held int
	// sendfileErrors has what OnSendfileError was given.
	sendfileErrors []error
}

func newTestFile(t *testing.T) *testFile {
	data, path := make([]byte, 1<<20), filepath.Join(t.TempDir(), "log")
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	require.NoError(t, os.WriteFile(path, data, 0o600))
	file, err := os.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return &testFile{File: file, data: data}
}

func (f *testFile) slice(from, size int) testRecords {
	f.held++
	return testRecords{f, from, size}
}

type testRecords struct {
	file       *testFile
	from, size int
}

func (r testRecords) Len() int                       { return r.size }
func (r testRecords) Descriptor() (int, int64, bool) { return int(r.file.Fd()), int64(r.from), true }
func (r testRecords) InMemory() []byte               { return nil }
func (r testRecords) Release()                       { r.file.held-- }

func (r testRecords) OnSendfileError(err error) {
	r.file.sendfileErrors = append(r.file.sendfileErrors, err)
}

func (r testRecords) ReadPart(dst []byte, from int) error {
	_, err := r.file.ReadAt(dst, int64(r.from+from))
	return err
}

func TestUnsentRepliesCopyABoundedAmount(t *testing.T) {
	const replies, partitions, size = 200, 30, 20 << 10
	file := newTestFile(t)
	var budget, otherBroker Budget
	var unsent []*Message
	inMemory := 0
	fill := func(m *Message) *Message {
		for range partitions {
			require.NoError(t, AppendRecords(m, file.slice(0, size)))
		}
		require.Equal(t, partitions*size, m.Len())
		unsent = append(unsent, m)
		return m
	}
	for range replies {
		inMemory += len(fill(budget.NewMessage()).Bytes)
	}
	require.LessOrEqual(t, inMemory, replies*freeBytes+budgetBytes)
	require.Greater(t, len(fill(otherBroker.NewMessage()).Bytes), freeBytes)
	for _, m := range unsent {
		m.Release()
	}
	require.Zero(t, budget.used.Load())
	require.Zero(t, file.held)
}

func tcpPair(t *testing.T) (client, server net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	client, err = net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	server, err = listener.Accept()
	require.NoError(t, err)
	return client, server
}

// deliver sends and releases m, and returns what the client receives and the error of Send.
func deliver(t *testing.T, m *Message, client, server net.Conn) ([]byte, error) {
	defer m.Release()
	sent := make(chan error, 1)
	go func() {
		sent <- m.Send(server)
		_ = server.Close()
	}()
	got, err := io.ReadAll(client)
	require.NoError(t, err)
	require.NoError(t, client.Close())
	return got, <-sent
}

func TestAMessageArrivesInOrderWithOrWithoutSendfile(t *testing.T) {
	tcpClient, tcpServer := tcpPair(t)
	pipeClient, pipeServer := net.Pipe()

	file := newTestFile(t)
	for client, server := range map[net.Conn]net.Conn{tcpClient: tcpServer, pipeClient: pipeServer} {
		m, want := New(), []byte{}
		for i, size := range []int{0, 100, minSendfileBytes, 3 * maxPiece, 5} {
			m.Bytes = append(m.Bytes, byte(i))
			require.NoError(t, AppendRecords(m, file.slice(i, size)))
			want = append(append(want, byte(i)), file.data[i:i+size]...)
		}
		got, err := deliver(t, m, client, server)
		require.NoError(t, err)
		require.True(t, bytes.Equal(want, got))
		require.Empty(t, file.sendfileErrors)
		require.Zero(t, file.held, "each range is released exactly once")
	}
}

// cachedRecords are in memory, and refuse to be copied.
type cachedRecords struct{ testRecords }

func (r cachedRecords) InMemory() []byte             { return r.file.data[r.from:][:r.size] }
func (cachedRecords) ReadPart([]byte, int) error     { return io.ErrNoProgress }
func (cachedRecords) Descriptor() (int, int64, bool) { return 0, 0, false }

func TestRecordsInMemoryAreSentWithoutACopy(t *testing.T) {
	file, m := newTestFile(t), New()
	m.Bytes = append(m.Bytes, '<')
	require.NoError(t, AppendRecords(m, cachedRecords{file.slice(7, maxInMemory+9)}))
	m.Bytes = append(m.Bytes, '>')
	client, server := tcpPair(t)
	got, err := deliver(t, m, client, server)
	require.NoError(t, err)
	require.True(t, "<"+string(file.data[7:][:maxInMemory+9])+">" == string(got))
	require.Zero(t, file.held)
}

func TestAReusedMessageTakesRecordsWithoutAllocating(t *testing.T) {
	file, m := newTestFile(t), new(Message)
	require.Zero(t, testing.AllocsPerRun(10, func() {
		_ = AppendRecords(m, file.slice(0, 100))
		_ = AppendRecords(m, file.slice(0, minSendfileBytes))
		// This is Release without the pool, which may drop what it is given.
		m.ranges[0].records.Release()
		*m = Message{Bytes: m.Bytes[:0], ranges: m.ranges[:0]}
	}))
}
