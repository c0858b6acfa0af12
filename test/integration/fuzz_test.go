package integration_test

import (
	"encoding/binary"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/testutil/testrequest"
)

// FuzzRequest sends one frame to a running broker, which must answer or hang up, and go on serving.
func FuzzRequest(f *testing.F) {
	// The fuzzer would fill the disk with partitions, so it may do all but make them, or undo that rule.
	c := prepareCluster(f, 1, "authorizer.class.name=standard", "transaction.state.log.num.partitions=1", "super.users=User:ANONYMOUS")
	c.startAll()
	names := testrequest.Names{Topic: "orders", Group: "readers", Transaction: "writer", TopicID: c.createTopic("orders", 1, "retention.bytes=1000000").ID}
	c.allow("*", onTopic(everything, "orders"), onGroup(everything, "*"), onTransaction(everything, "*"), onCluster(describe), onCluster(describeConfigs))
	c.deny("*", onTopic(create, "*"), onTopic(alter, "*"), onTopic(remove, "*"), onTopic(alterConfigs, "*"))
	seeds := c.dial(1)
	for key, served := range advertised(seeds) {
		for _, version := range []int16{served.MinVersion, served.MaxVersion} {
			f.Add(seeds.frame(testrequest.New(key, version, names))[4:])
		}
	}
	f.Add(seeds.frame(&admin.Request{Operation: admin.OpMeta, Body: []byte(`{"path":"/brokers","depth":2}`)})[4:])
	c.stop(1)
	delete(c.settings[1], "super.users")
	c.start(1)
	b := c.broker(1)

	f.Fuzz(func(t *testing.T, frame []byte) {
		conn, err := net.Dial("tcp", c.addr(1))
		require.NoError(t, err)
		defer conn.Close()
		socket := conn.(*net.TCPConn)
		require.NoError(t, socket.SetLinger(0)) // or the ports run out
		require.NoError(t, socket.SetDeadline(time.Now().Add(testTimeout)))
		_, _ = socket.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...))
		_ = socket.CloseWrite()
		answer, err := io.ReadAll(socket)
		require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
		if len(answer) > 0 && err == nil {
			require.EqualValues(t, len(answer)-4, binary.BigEndian.Uint32(answer))
			require.Equal(t, frame[4:8], answer[4:8], "correlation ID of %s", kmsg.NameForKey(int16(binary.BigEndian.Uint16(frame))))
		}
		require.NoError(t, b.Err())
	})
}
