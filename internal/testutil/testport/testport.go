// Package testport reserves loopback ports for tests. No other test can take them, even while their broker is
// down.
package testport

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
)

// Ports come from below the ephemeral range (32768 up on Linux, 49152 up on
// macOS), so that no outgoing connection takes one while its broker is down.
const (
	firstPort      = 20000
	blockCount     = 3000
	portsPerBroker = 3
)

// A Block is a broker's ports, preceded by a guard port. Listening on the
// guard claims the block against other processes, and the claim ends with its holder.
type Block struct {
	guard     net.Listener
	guardPort int
}

// Reserve claims a free Block.
func Reserve() (Block, error) {
	var err error
	for _, index := range rand.Perm(blockCount) {
		var block Block
		if block, err = claimBlock(firstPort + index*(1+portsPerBroker)); err == nil {
			return block, nil
		}
	}
	return Block{}, fmt.Errorf("no free ports from %d up: %w", firstPort, err)
}

func claimBlock(guardPort int) (Block, error) {
	guard, err := net.Listen("tcp", loopback(guardPort))
	if err != nil {
		return Block{}, err
	}
	block := Block{guard, guardPort}
	for i := range portsPerBroker {
		if err := checkFree(block.Addr(i)); err != nil {
			return Block{}, errors.Join(err, block.Release())
		}
	}
	return block, nil
}

// checkFree finds a port that a program outside the harness uses.
func checkFree(addr string) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	return listener.Close()
}

// Addr is the address of port i, from 0 to 2.
func (p Block) Addr(i int) string { return loopback(p.guardPort + 1 + i) }

// Release ends the claim.
func (p Block) Release() error { return p.guard.Close() }

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
