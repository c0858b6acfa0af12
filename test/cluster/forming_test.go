package cluster_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/test/internal/harness"
)

func TestBrokersFormOneClusterInAnyOrderAndAFourthJoinsIt(t *testing.T) {
	t.Parallel()
	// The founder, which has the lowest cluster address, starts first, last and second.
	for _, order := range [][]int32{{1, 2, 3}, {2, 3, 1}, {3, 1, 2}} {
		t.Run(fmt.Sprint(order), func(t *testing.T) {
			t.Parallel()
			c := harness.Prepare(t, harness.Options{})
			byClusterPort := c.Brokers()
			slices.SortFunc(byClusterPort, func(a, b *harness.Broker) int { return strings.Compare(a.ClusterAddr, b.ClusterAddr) })
			for _, rank := range order[:2] {
				b := byClusterPort[rank-1]
				require.NoError(t, b.Launch())
				assert.Equal(t, http.StatusOK, health(t, b, "live"))
				assert.Equal(t, http.StatusServiceUnavailable, health(t, b, "ready"), "a seed is still missing")
			}
			require.NoError(t, c.Start(t.Context()))
			requireOneCluster(t, c)

			events := createTopic(t, c, "events", 3)
			events.write(0, 10)
			events.awaitIdenticalReplicas()

			added, err := c.Add()
			require.NoError(t, err)
			require.NoError(t, added.Start(t.Context()))
			requireOneCluster(t, c)
		})
	}
}

// health returns the status of a health endpoint as soon as it answers.
func health(t *testing.T, b *harness.Broker, endpoint string) (status int) {
	t.Helper()
	eventually.NoError(t, func(context.Context) error {
		response, err := http.Get("http://" + b.HTTPAddr + "/health/" + endpoint)
		if err != nil {
			return err
		}
		status = response.StatusCode
		return response.Body.Close()
	})
	return status
}

// requireOneCluster asks each broker for its own view.
func requireOneCluster(t *testing.T, c *harness.Cluster) {
	t.Helper()
	clusterIDs := map[string]bool{}
	for _, seed := range newClient(t, c).SeedBrokers() {
		eventually.NoError(t, func(ctx context.Context) error {
			view, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, seed)
			if err != nil {
				return err
			}
			if len(view.Brokers) != len(c.Brokers()) || view.ClusterID == nil {
				return fmt.Errorf("a broker sees only %+v", view)
			}
			clusterIDs[*view.ClusterID] = true
			return nil
		})
	}
	require.Len(t, clusterIDs, 1)
}

func TestSecondProcessOnADataDirectoryIsRefused(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{Brokers: 1})
	events := createTopic(t, c, "events", 1)
	events.write(0, 10)

	second, err := c.Add()
	require.NoError(t, err)
	second.DataDir = c.Broker(1).DataDir
	requireFailure(t, second, second.DataDir+" is in use by another process")

	events.write(10, 20)
	events.requireHolds(20)
}
