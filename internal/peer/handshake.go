package peer

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/ids"
	"github.com/ikada-io/ikada/internal/version"
)

// magic starts every hello. The caller sends a hello, and the callee answers with one:
//
//	"IKDA" | lowest level, int32 | highest level, int32 | level in force or 0, int32 | frame
//
// This format is frozen, so that any release can tell any other why they cannot talk. The frame never
// gains a field. Whatever a later cluster level needs is sent after the handshake.
var magic = [4]byte{'I', 'K', 'D', 'A'}

const maxHelloBytes = 4096

// Levels is the range of cluster levels that a binary supports, and the level that its cluster uses.
// The struct's layout is its wire format.
type Levels struct {
	Min, Max int32
	// InForce is 0 for a node that belongs to no cluster yet.
	InForce int32
}

// Supports reports whether a level is in the range.
func (l Levels) Supports(level int32) bool { return l.Min <= level && level <= l.Max }

// accepts reports whether this binary can work at the other side's level in force, if it has one.
func (l Levels) accepts(other Levels) bool { return other.InForce == 0 || l.Supports(other.InForce) }

// Identity is how a node describes itself in the handshake.
type Identity struct {
	Levels Levels `cbor:"-"`
	// Cluster is empty until the node has founded or joined one.
	Cluster      string           `cbor:"1,keyasint,omitempty"`
	Node         ids.NodeID       `cbor:"2,keyasint"`
	Address      string           `cbor:"3,keyasint"`
	ClusterEpoch ids.ClusterEpoch `cbor:"4,keyasint,omitzero"`
}

// hello is the one message that each side sends in the handshake.
type hello struct {
	From Identity `cbor:"1,keyasint"`
	// Target is the node that the caller means to reach, or empty for whoever listens.
	Target ids.NodeID `cbor:"2,keyasint,omitempty"`
	Stream Stream     `cbor:"3,keyasint,omitempty"`
	// Refusal is set in the callee's answer if it rejects the connection, and gives the reason.
	Refusal string `cbor:"4,keyasint,omitempty"`
}

// preamble is the fixed-size start of a hello.
type preamble struct {
	Magic  [4]byte
	Levels Levels
}

func (h hello) write(w io.Writer) error {
	var buffer bytes.Buffer
	err := errors.Join(binary.Write(&buffer, binary.BigEndian, preamble{magic, h.From.Levels}), frame.Write(&buffer, h))
	if err == nil {
		_, err = buffer.WriteTo(w)
	}
	return err
}

func readHello(r io.Reader) (hello, error) {
	var h hello
	var start preamble
	if err := binary.Read(r, binary.BigEndian, &start); err != nil {
		return h, err
	}
	if start.Magic != magic {
		return h, errors.New("the other side does not speak Ikada's cluster protocol")
	}
	err := frame.Read(r, maxHelloBytes, &h)
	h.From.Levels = start.Levels
	return h, err
}

// refusalReason returns why callee must refuse the call, or "" if it may accept it.
func refusalReason(call hello, callee Identity) string {
	caller := call.From
	a, b := caller.Levels, callee.Levels
	switch {
	case a.Max < b.Min || b.Max < a.Min || !a.accepts(b) || !b.accepts(a):
		return fmt.Sprintf("cluster levels do not match: %s supports %d to %d, %s supports %d to %d, and the level in force is %d",
			caller.Address, a.Min, a.Max, callee.Address, b.Min, b.Max, max(a.InForce, b.InForce))
	case caller.Cluster != "" && callee.Cluster != "" && caller.Cluster != callee.Cluster:
		return fmt.Sprintf("%s belongs to cluster %s, but %s belongs to cluster %s",
			caller.Address, caller.Cluster, callee.Address, callee.Cluster)
	case caller.Cluster != "" && callee.Cluster != "" && caller.ClusterEpoch != callee.ClusterEpoch:
		if caller.ClusterEpoch.Number+callee.ClusterEpoch.Number == 0 {
			return fmt.Sprintf("%s and %s belong to two clusters that were each founded with the ID %s", caller.Address, callee.Address, callee.Cluster)
		}
		return fmt.Sprintf("a recovery of the cluster separates them: %s is of %s, but %s is of %s",
			caller.Address, caller.ClusterEpoch, callee.Address, callee.ClusterEpoch)
	case call.Target != "" && call.Target != callee.Node:
		return fmt.Sprintf("%s is node %s, not node %s", callee.Address, callee.Node, call.Target)
	case call.Stream != Probe && (caller.Cluster == "" || callee.Cluster == ""):
		return fmt.Sprintf("%s and %s are not yet in one cluster", caller.Address, callee.Address)
	}
	return ""
}

// ProcessVerifier runs the exchange that follows the handshake between two members of a cluster.
// If a method fails, the connection is closed and the other side's address is not recorded.
type ProcessVerifier interface {
	// VerifyCallee runs on the caller, which sends first. atSavedAddress says that the callee was
	// dialled at the address that the AddressBook has for it.
	VerifyCallee(ctx context.Context, conn net.Conn, callee Identity, stream Stream, atSavedAddress bool) error
	// VerifyCaller runs on the callee.
	VerifyCaller(ctx context.Context, conn net.Conn, caller Identity, stream Stream) error
}

// needsVerification reports whether process verification follows a handshake. Both sides know each
// other's range of levels by then, so it depends on the binaries and not on the level in force.
func needsVerification(call, answer hello) bool {
	return call.Stream != Incarnation && call.From.Cluster != "" && answer.From.Cluster != "" &&
		min(call.From.Levels.Max, answer.From.Levels.Max) >= version.LevelPeerIntroduction
}

// RefusedError is the error of a handshake that the callee rejected.
type RefusedError struct {
	By     Identity
	Reason string
}

func (e *RefusedError) Error() string { return e.Reason }
