package integration_test

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func advertised(c *rawConn) map[kmsg.Key]kmsg.ApiVersionsResponseApiKey {
	keys := map[kmsg.Key]kmsg.ApiVersionsResponseApiKey{}
	for _, key := range call[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{}).ApiKeys {
		keys[kmsg.Key(key.ApiKey)] = key
	}
	return keys
}

func TestHandshake(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, "socket.request.max.bytes=20000000")

	t.Run("a flexible ApiVersions reply has no tags in its header", func(t *testing.T) {
		response := call[*kmsg.ApiVersionsResponse](c.dial(1), &kmsg.ApiVersionsRequest{Version: 4, ClientSoftwareName: "a", ClientSoftwareVersion: "1"})
		require.Zero(t, response.ErrorCode)
		require.NotEmpty(t, response.ApiKeys)
	})

	t.Run("a client that meant to reach another broker is sent back to its bootstrap servers", func(t *testing.T) {
		conn := c.dial(1)
		ours := call[*kmsg.MetadataResponse](conn, metadataRequest(12)).ClusterID
		ask := func(cluster *string, broker int32) int16 {
			request := &kmsg.ApiVersionsRequest{Version: 5, ClientSoftwareName: "a", ClientSoftwareVersion: "1", ClusterID: cluster, NodeID: broker}
			return call[*kmsg.ApiVersionsResponse](conn, request).ErrorCode
		}
		requireCode(t, nil, ask(nil, -1))
		requireCode(t, nil, ask(ours, 1))
		requireCode(t, kerr.RebootstrapRequired, ask(ours, 2))
		requireCode(t, kerr.RebootstrapRequired, ask(new("another"), 1))
		requireCode(t, kerr.InvalidRequest, ask(ours, -1))
		requireCode(t, kerr.InvalidRequest, ask(nil, 1))
		c.awaitLog(`meant to reach another broker.*expected_broker:2`)
	})

	t.Run("too new an ApiVersions is answered in version 0, and the connection stays", func(t *testing.T) {
		conn := c.dial(1)
		frame := conn.frame(&kmsg.ApiVersionsRequest{})
		binary.BigEndian.PutUint16(frame[6:], 99)
		conn.write(frame)
		response := receive[*kmsg.ApiVersionsResponse](conn, &kmsg.ApiVersionsRequest{})
		requireCode(t, kerr.UnsupportedVersion, response.ErrorCode)
		require.Equal(t, []kmsg.ApiVersionsResponseApiKey{advertised(conn)[kmsg.ApiVersions]}, response.ApiKeys)
	})

	t.Run("the versions that older clients look for or hard-code are in range", func(t *testing.T) {
		keys := advertised(c.dial(1))
		for key, versions := range map[kmsg.Key][]int16{
			kmsg.Produce: {0, 3, 7, 8}, kmsg.Fetch: {4, 5, 10, 11, 12}, kmsg.ListOffsets: {1}, kmsg.Metadata: {0, 1, 6},
			kmsg.FindCoordinator: {0}, kmsg.JoinGroup: {0, 1, 2, 5}, kmsg.SyncGroup: {0}, kmsg.Heartbeat: {0}, kmsg.LeaveGroup: {0},
			kmsg.OffsetCommit: {1, 2, 9}, kmsg.OffsetFetch: {1, 9}, kmsg.ListGroups: {1}, kmsg.ConsumerGroupHeartbeat: {1},
			kmsg.InitProducerID: {0}, kmsg.OffsetForLeaderEpoch: {2}, kmsg.DescribeConfigs: {1}, kmsg.CreateTopics: {0, 2}, kmsg.ApiVersions: {0, 2},
		} {
			require.Contains(t, keys, key)
			for _, version := range versions {
				require.True(t, keys[key].MinVersion <= version && version <= keys[key].MaxVersion, "%s v%d", key.Name(), version)
			}
		}
	})

	t.Run("every advertised version answers", func(t *testing.T) {
		conn := c.dial(1)
		for key, served := range advertised(conn) {
			for version := served.MinVersion; version <= served.MaxVersion; version++ {
				request := key.Request()
				request.SetVersion(version)
				if produce, ok := request.(*kmsg.ProduceRequest); ok {
					produce.Acks = 1
				}
				require.Equal(t, request.Key(), call[kmsg.Response](conn, request).Key())
			}
		}
	})

	t.Run("bytes after a request are ignored", func(t *testing.T) {
		conn, request := c.dial(1), metadataRequest(9)
		frame := append(conn.frame(request), 0, 0, 0)
		binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
		conn.write(frame)
		require.Len(t, receive[*kmsg.MetadataResponse](conn, request).Brokers, 1)
	})

	t.Run("a request that comes a byte at a time is answered", func(t *testing.T) {
		conn, request := c.dial(1), metadataRequest(1)
		for _, b := range conn.frame(request) {
			conn.write([]byte{b})
		}
		require.Len(t, receive[*kmsg.MetadataResponse](conn, request).Brokers, 1)
	})

	bystander := c.dial(1)
	for name, frame := range map[string][]byte{
		"negative length":      {0xff, 0xff, 0xff, 0xff},
		"length of zero":       {0, 0, 0, 0},
		"length past limit":    {0x02, 0, 0, 0},
		"large but no produce": {0x01, 0, 0, 0, 0, 3},
		"TLS":                  {0x16, 0x03, 0x01, 0x02, 0x00},
		"HTTP":                 []byte("GET / HTTP/1.1\r\n\r\n"),
		"unknown key":          {0, 0, 0, 10, 0x03, 0xe7, 0, 0, 0, 0, 0, 1, 0xff, 0xff},
		"unknown version":      {0, 0, 0, 14, 0, 3, 0, 99, 0, 0, 0, 1, 0xff, 0xff, 0, 0, 0, 0},
		"client ID cut short":  {0, 0, 0, 10, 0, 3, 0, 1, 0, 0, 0, 1, 0, 9},
		"array past the end":   {0, 0, 0, 14, 0, 3, 0, 1, 0, 0, 0, 1, 0xff, 0xff, 0x7f, 0, 0, 0},
	} {
		t.Run("a bad frame closes only its connection: "+name, func(t *testing.T) {
			conn, request := c.dial(1), metadataRequest(1)
			conn.write(append(conn.frame(request), frame...))
			receive[*kmsg.MetadataResponse](conn, request)
			conn.requireClosed()
			require.NotEmpty(t, advertised(bystander))
		})
	}
}

func TestConnectionsPastTheLimitAreClosed(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, "max.connections=1")
	first := c.dial(1)
	advertised(first)
	c.dial(1).requireClosed()
	require.NoError(t, first.Close())
	c.awaitFreeConnectionSlot()
}
