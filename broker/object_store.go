package broker

import (
	"fmt"

	"github.com/ikada-io/ikada/internal/objectstore"
)

// openStore returns a client for the object store at a URL.
func (s *server) openStore(url string) (objectstore.Store, error) {
	return nil, fmt.Errorf("%.200q is no kind of store that this build supports", url)
}
