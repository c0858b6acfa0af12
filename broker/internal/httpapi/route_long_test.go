package httpapi

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
)

// emptyCluster has no broker to dial.
type emptyCluster struct{}

func (emptyCluster) Image() *metadata.Image { return metadata.NewImage() }

func (emptyCluster) Dial(context.Context, metadata.NodeID, peer.Stream) (net.Conn, error) {
	return nil, net.ErrClosed
}

func TestLongChangesOutliveTheirClientsButNotTheBroker(t *testing.T) {
	life, stopBroker := context.WithCancel(t.Context())
	defer stopBroker()
	s := newServer(Options{
		Cluster: emptyCluster{}, Life: life, RefuseChanges: func() error { return nil }, Stale: func() string { return "" },
		Gate: openGate{},
	})
	started, ended := make(chan context.Context), make(chan int)
	handle(s, route{method: http.MethodPost, path: "/long", id: "long", long: true, timeout: storeTimeout},
		func(ctx context.Context, _ *operations.Cluster, _ *struct{}) (struct{}, error) {
			started <- ctx
			<-ctx.Done()
			return struct{}{}, ctx.Err()
		})
	post := func(ctx context.Context) int {
		response := httptest.NewRecorder()
		s.serve(response, httptest.NewRequestWithContext(ctx, http.MethodPost, Prefix+"/long", http.NoBody))
		return response.Code
	}
	for range concurrentLongChanges {
		client, goAway := context.WithCancel(t.Context())
		go func() { ended <- post(client) }()
		work := <-started
		goAway()
		require.NoError(t, work.Err())
	}
	require.Equal(t, http.StatusServiceUnavailable, post(t.Context()), "one more is refused at once")
	require.Empty(t, s.changes.users, "other changes keep their slots")
	stopBroker()
	for range concurrentLongChanges {
		require.Equal(t, http.StatusServiceUnavailable, <-ended)
	}
}
