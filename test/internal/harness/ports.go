package harness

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

// A portBlock is a broker's ports, preceded by a guard port. Listening on the
// guard claims the block against other processes, and the claim ends with its holder.
type portBlock struct {
	guard     net.Listener
	guardPort int
}

func reservePorts() (portBlock, error) {
	var err error
	for _, index := range rand.Perm(blockCount) {
		var block portBlock
		if block, err = claimBlock(firstPort + index*(1+portsPerBroker)); err == nil {
			return block, nil
		}
	}
	return portBlock{}, fmt.Errorf("no free ports from %d up: %w", firstPort, err)
}

func claimBlock(guardPort int) (portBlock, error) {
	guard, err := net.Listen("tcp", loopback(guardPort))
	if err != nil {
		return portBlock{}, err
	}
	block := portBlock{guard, guardPort}
	for i := range portsPerBroker {
		if err := checkFree(block.addr(i)); err != nil {
			return portBlock{}, errors.Join(err, block.release())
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

func (p portBlock) addr(i int) string { return loopback(p.guardPort + 1 + i) }

func (p portBlock) release() error { return p.guard.Close() }

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
