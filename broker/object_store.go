package broker

import (
	"path/filepath"

	"github.com/ikada-io/ikada/broker/internal/remote"
	"github.com/ikada-io/ikada/broker/preflight"
	"github.com/ikada-io/ikada/internal/objectstore"
)

// openStore returns a client for the object store at a URL. It stays open until the broker stops.
func (s *server) openStore(url string) (objectstore.Store, error) {
	options, err := preflight.StoreOptions(s.settings, s.env)
	if err != nil {
		return nil, err
	}
	// Nothing here touches the store's own directory, which may hang.
	if err := s.settings.CheckStoreDir(url, filepath.Abs); err != nil {
		return nil, err
	}
	options.MaxRequests = remote.MaxRequests
	store, err := objectstore.Open(url, options)
	if err == nil {
		s.descriptors.AddStoreRequests(options.MaxRequests)
	}
	return store, err
}
