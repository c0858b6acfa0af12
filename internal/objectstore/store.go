// Package objectstore reads and writes objects in an S3 bucket or in a directory.
package objectstore

import (
	"context"
	"errors"
	"io"
)

// These are wrapped by a Store's errors. A missing bucket or directory is not ErrNotFound.
var (
	ErrNotFound = errors.New("the object does not exist")
	ErrExists   = errors.New("the object exists already")
	// ErrWrongSize means that an object ends before the range that was asked for, or is larger than allowed.
	ErrWrongSize = errors.New("the object has the wrong size")
)

// Store holds objects under keys, which are paths with slashes, relative to the store's URL. It is safe for concurrent
// use. A call gives up when the store has made no progress for a while. Its error names the cause in an operator's
// words, and never holds a credential.
type Store interface {
	// Put stores exactly size bytes of body, which it reads once and not after it has returned. After a success the
	// object is durable and whole. If body fails, Put wraps that error, and there is no object under key.
	Put(ctx context.Context, key string, size int64, body io.Reader) error
	// Create stores an object, unless one has that key.
	Create(ctx context.Context, key string, data []byte) error
	// Get returns a whole object of at most maxBytes.
	Get(ctx context.Context, key string, maxBytes int64) ([]byte, error)
	// ReadAt fills dst with an object's bytes from position on.
	ReadAt(ctx context.Context, key string, dst []byte, position int64) error
	// List returns what is directly in a directory, in order of name. A directory that does not exist is empty.
	// Some stores still list a directory for a while after its last object has gone.
	// What an interrupted Put has left behind is listed under a name that begins with the one it was meant to have.
	List(ctx context.Context, dir string) ([]Entry, error)
	// Delete removes objects. A missing one is no error.
	Delete(ctx context.Context, keys []string) error
	// Close releases the connections.
	Close()
}

// Entry is an object, or a directory that holds objects.
type Entry struct {
	// Name has no slash.
	Name  string
	IsDir bool
}
