package objectstore_test

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/objectstore"
	"github.com/ikada-io/ikada/internal/testutil/tests3"
	"github.com/ikada-io/ikada/internal/testutil/teststore"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
)

// loopback refuses every address but the machine's own, so that no test can reach a real service.
type loopback struct{ env.TCP }

func (l loopback) Dial(ctx context.Context, address string) (net.Conn, error) {
	if !strings.HasPrefix(address, "127.0.0.1:") {
		return nil, fmt.Errorf("the test has dialled %s", address)
	}
	return l.TCP.Dial(ctx, address)
}

func optionsFor(server *tests3.Server) objectstore.Options {
	return objectstore.Options{
		Env: env.Env{Network: loopback{}, Rand: env.SeededRand(1)}, Endpoint: server.Endpoint(),
		AccessKeyID: tests3.AccessKeyID, SecretAccessKey: tests3.SecretAccessKey,
	}
}

func open(t *testing.T, url string, options objectstore.Options) objectstore.Store {
	store, err := objectstore.Open(url, options)
	require.NoError(t, err)
	t.Cleanup(store.Close)
	return store
}

func openDir(t *testing.T, files vfs.FS, dir string) objectstore.Store {
	return open(t, "file://"+dir, objectstore.Options{Env: env.Env{FS: files, Rand: env.OS().Rand}})
}

// newMemory returns a file system with the directory /store.
func newMemory(t *testing.T) *memfs.FS {
	files := memfs.New(1 << 30)
	require.NoError(t, vfs.EnsureDir(files, "/store"))
	return files
}

func TestContract(t *testing.T) {
	for name, openEmpty := range map[string]func(*testing.T) objectstore.Store{
		"directory": func(t *testing.T) objectstore.Store { return openDir(t, vfs.OS{}, t.TempDir()) },
		"memory":    func(t *testing.T) objectstore.Store { return openDir(t, newMemory(t), "/store") },
		"bucket": func(t *testing.T) objectstore.Store {
			server := tests3.Start(t)
			return open(t, server.URL(""), optionsFor(server))
		},
		"prefix": func(t *testing.T) objectstore.Store {
			server := tests3.Start(t)
			server.SetObject("my/store2/neighbour", nil)
			return open(t, server.URL("my/store"), optionsFor(server))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			teststore.Run(t, openEmpty)
		})
	}
}
