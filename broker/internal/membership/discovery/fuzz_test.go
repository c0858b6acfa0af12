package discovery

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/testutil/memnet"
	"github.com/ikada-io/ikada/metadata"
)

// These are some of memberlist's types of messages.
const pingType, indirectPingType, suspectType, aliveType, deadType = 0, 1, 3, 4, 5

func encodeMessage(t testing.TB, messageType byte, parts ...map[string]any) []byte {
	message := []byte{messageType}
	for _, part := range parts {
		var encoded []byte
		require.NoError(t, codec.NewEncoderBytes(&encoded, new(codec.MsgpackHandle)).Encode(part))
		message = append(message, encoded...)
	}
	return message
}

func nodeState(name string, meta []byte) map[string]any {
	return map[string]any{
		"Node": name, "Name": name, "Incarnation": 2, "Addr": []byte{127, 0, 0, 1}, "Port": 1, "Meta": meta, "Vsn": []byte{1, 5, 2, 0, 0, 0},
	}
}

// FuzzGossip has another member of the cluster announce a node with any metadata, and then send any packet and any
// list of members. The node is known only if its metadata is valid, and the receiver keeps its own address.
func FuzzGossip(f *testing.F) {
	valid, err := frame.Marshal(0, GossipMeta{"10.0.0.3:1", 1, 1})
	require.NoError(f, err)
	for _, messageType := range []byte{pingType, indirectPingType, suspectType, aliveType, deadType} {
		for _, name := range []string{"a.1", "c.1", "c.2"} {
			state := nodeState(name, valid)
			f.Add(valid, encodeMessage(f, messageType, state), encodeMessage(f, pushPullType, map[string]any{"Nodes": 1}, state))
		}
	}
	for count := range versionCount {
		state := nodeState("c.1", valid)
		state["Incarnation"], state["Vsn"] = 3, []byte{1, 5, 2, 0, 0}[:count]
		f.Add(valid, encodeMessage(f, aliveType, state), encodeMessage(f, pushPullType, map[string]any{"Nodes": 1}, state))
	}
	f.Fuzz(func(t *testing.T, meta, packet, members []byte) {
		synctest.Test(t, func(t *testing.T) {
			hosts := memnet.NewHosts(t)
			listen := func(node metadata.NodeID, address string) *peer.Port {
				port, err := peer.Listen(peer.Options{
					Network: hosts.Host(address), Listen: address, Logger: zap.NewNop(),
					Self:        peer.Identity{Levels: peer.Levels{Min: 1, Max: 1, InForce: 1}, Cluster: "k", Node: node, Address: address},
					AddressBook: peer.NewAddressBook(map[metadata.NodeID]string{"a": "10.0.0.1:1"}),
				})
				require.NoError(t, err)
				return port
			}
			receiver, sender := listen("a", "10.0.0.1:1"), listen("b", "10.0.0.2:1")
			defer receiver.Close()
			defer sender.Close()
			gossip, err := StartGossip(receiver, "1", zap.NewNop(), func() {})
			require.NoError(t, err)
			defer gossip.Close()
			receiver.Open(peer.Hooks{})
			sender.Open(peer.Hooks{})
			send := func(stream peer.Stream, write func(io.Writer)) {
				conn, err := sender.Dial(context.Background(), "a", stream)
				require.NoError(t, err)
				defer conn.Close()
				write(conn)
				time.Sleep(100 * time.Millisecond)
			}

			meta = meta[:min(len(meta), maxPacketBytes/2)]
			send(peer.GossipPackets, func(w io.Writer) { _ = frame.Write(w, encodeMessage(t, aliveType, nodeState("c.1", meta))) })
			var want []string
			if decoded := new(GossipMeta); frame.Unmarshal(meta, decoded) == nil {
				want = []string{decoded.Address}
			}
			require.Equal(t, want, gossip.Members()["c"])

			listed := encodeMessage(t, pushPullType, map[string]any{"Nodes": 1}, nodeState("d.1", valid))
			send(peer.GossipSync, func(w io.Writer) { _, _ = w.Write(listed) })
			require.Len(t, gossip.Members()["d"], 1)

			send(peer.GossipPackets, func(w io.Writer) { _ = frame.Write(w, packet) })
			send(peer.GossipSync, func(w io.Writer) { _, _ = w.Write(members) })
			time.Sleep(2 * time.Second) // The receiver probes the nodes that it has heard of, and passes the news on.
			require.Contains(t, gossip.Members()["a"], "10.0.0.1:1")
		})
	})
}
