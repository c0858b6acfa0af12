package discovery

import (
	"bytes"
	"fmt"
	"io"
	"net"

	"github.com/hashicorp/go-msgpack/v2/codec"
)

// memberlist panics at a node that has some protocol versions, but fewer than versionCount. In a packet it checks that
// itself if it has an Alive delegate. For a list of members it has no such hook, so checkedConn reads each list first.

const (
	versionCount = 6
	// maxMemberListBytes has room for thousands of nodes.
	maxMemberListBytes = 16 << 20
	// These are the types of the messages that memberlist sends on a stream, as Gossip configures it.
	pushPullType, errorType = 6, 13
)

// checkedConn fails to read unless the peer's one message is safe for memberlist.
type checkedConn struct {
	net.Conn
	// checked is nil until the first Read.
	checked io.Reader
}

func (c *checkedConn) Read(into []byte) (int, error) {
	if c.checked == nil {
		var seen bytes.Buffer
		if err := checkMemberList(io.TeeReader(io.LimitReader(c.Conn, maxMemberListBytes), &seen)); err != nil {
			_ = c.Close()
			return 0, err
		}
		c.checked = io.MultiReader(&seen, c.Conn)
	}
	return c.checked.Read(into)
}

// checkMemberList decodes into memberlist's own fields in their order, because MessagePack may also give them by position.
func checkMemberList(r io.Reader) error {
	var messageType [1]byte
	if _, err := io.ReadFull(r, messageType[:]); err != nil || messageType[0] == errorType {
		return err
	}
	if messageType[0] != pushPullType {
		return fmt.Errorf("a gossip message of type %d is not expected on a stream", messageType[0])
	}
	var header struct {
		Nodes, UserStateLen int
		Join                bool
	}
	decoder := codec.NewDecoder(r, new(codec.MsgpackHandle))
	if err := decoder.Decode(&header); err != nil {
		return err
	}
	for range header.Nodes {
		var node struct {
			Name        string
			Addr        []byte
			Port        uint16
			Meta        []byte
			Incarnation uint32
			State       int
			Vsn         []uint8
		}
		if err := decoder.Decode(&node); err != nil {
			return err
		}
		if len(node.Vsn) < versionCount {
			return fmt.Errorf("the gossip about %.100q has %d protocol versions instead of %d", node.Name, len(node.Vsn), versionCount)
		}
	}
	return nil
}
