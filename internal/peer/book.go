package peer

import (
	"maps"
	"sync"
	"time"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

// Book maps nodes to addresses, this node's own included. Only a handshake with a node changes
// its entry, so hearsay never replaces a working address with a stale one.
type Book struct {
	changed notify.Signal

	mu        sync.Mutex
	addresses map[metadata.NodeID]string
	met       map[metadata.NodeID]time.Time
}

// NewBook starts from the addresses that an earlier process saved.
func NewBook(saved map[metadata.NodeID]string) *Book {
	b := &Book{addresses: map[metadata.NodeID]string{}, met: map[metadata.NodeID]time.Time{}}
	maps.Copy(b.addresses, saved)
	return b
}

// Address is "" for an unknown node.
func (b *Book) Address(node metadata.NodeID) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.addresses[node]
}

// Addresses is a copy of the book.
func (b *Book) Addresses() map[metadata.NodeID]string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.addresses)
}

// Changed is closed when an entry next changes.
func (b *Book) Changed() <-chan struct{} { return b.changed.Next() }

// Forget drops a node, unless there was a handshake with it after since.
func (b *Book) Forget(node metadata.NodeID, since time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.met[node].After(since) {
		delete(b.addresses, node)
		delete(b.met, node)
		b.changed.Raise()
	}
}

// Learn notes where a node has just been met.
func (b *Book) Learn(node metadata.NodeID, address string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.met[node] = time.Now()
	if b.addresses[node] != address {
		b.addresses[node] = address
		b.changed.Raise()
	}
}
