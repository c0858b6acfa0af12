package peer

import (
	"maps"
	"sync"
	"time"

	"github.com/ikada-io/ikada/internal/ids"
	"github.com/ikada-io/ikada/internal/notify"
)

// AddressBook maps node IDs to cluster addresses, this node's own included. An entry changes only
// after a handshake with its node, so stale gossip never replaces a working address.
type AddressBook struct {
	changed notify.Signal

	mu            sync.Mutex
	addresses     map[ids.NodeID]string
	lastHandshake map[ids.NodeID]time.Time
}

// NewAddressBook returns an AddressBook that starts with the addresses that an earlier process saved.
func NewAddressBook(saved map[ids.NodeID]string) *AddressBook {
	b := &AddressBook{addresses: map[ids.NodeID]string{}, lastHandshake: map[ids.NodeID]time.Time{}}
	maps.Copy(b.addresses, saved)
	return b
}

// Address returns a node's address, or "" if it is unknown.
func (b *AddressBook) Address(node ids.NodeID) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.addresses[node]
}

// Addresses returns a copy of all entries.
func (b *AddressBook) Addresses() map[ids.NodeID]string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.addresses)
}

func (b *AddressBook) len() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.addresses)
}

// Changed returns a channel that is closed when an entry next changes.
func (b *AddressBook) Changed() <-chan struct{} { return b.changed.Next() }

// Forget drops a node, unless there was a handshake with it after since.
func (b *AddressBook) Forget(node ids.NodeID, since time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.lastHandshake[node].After(since) {
		delete(b.addresses, node)
		delete(b.lastHandshake, node)
		b.changed.Raise()
	}
}

// Learn records the address of a node with which a handshake has just succeeded.
func (b *AddressBook) Learn(node ids.NodeID, address string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lastHandshake[node] = time.Now()
	if b.addresses[node] != address {
		b.addresses[node] = address
		b.changed.Raise()
	}
}
