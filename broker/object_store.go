package broker

import (
	"path/filepath"

	"github.com/ikada-io/ikada/broker/internal/remote"
	"github.com/ikada-io/ikada/broker/preflight"
	"github.com/ikada-io/ikada/internal/objectstore"
	"github.com/ikada-io/ikada/internal/vfs"
)

// openStore returns a client for the object store at a URL. It stays open until the broker stops.
func (s *server) openStore(url string) (objectstore.Store, error) {
	store, err := s.openStoreFor(url, remote.MaxRequests)
	if err == nil {
		s.descriptors.AddStoreRequests(remote.MaxRequests)
	}
	return store, err
}

// openStoreBriefly is for one request at a time, and for a caller that closes the client. No descriptors are set aside.
func (s *server) openStoreBriefly(url string) (objectstore.Store, error) {
	return s.openStoreFor(url, 1)
}

func (s *server) openStoreFor(url string, maxRequests int) (objectstore.Store, error) {
	if s.simulatedStore != nil {
		return s.simulatedStore(url)
	}
	options, err := preflight.StoreOptions(s.settings, s.env)
	if err != nil {
		return nil, err
	}
	// Nothing here touches the store's own directory, which may hang.
	if err := s.settings.CheckStoreDir(url, filepath.Abs); err != nil {
		return nil, err
	}
	options.MaxRequests = maxRequests
	options.CheckDir = func() error { return s.settings.CheckStoreDir(url, s.resolvePath) }
	return objectstore.Open(url, options)
}

// resolvePath makes a path absolute, and resolves its symbolic links.
func (s *server) resolvePath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	_, resolved := vfs.Resolve(s.env.FS, path)
	return resolved, nil
}
