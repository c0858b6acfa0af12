package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/groups"
	"github.com/ikada-io/ikada/internal/operations/topics"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/testutil/memnet"
)

// must sends broker 1 a request such as "GET /topics", which must succeed within four seconds of the bubble's clock.
func (c *httpCluster) must(request, body string) string {
	c.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	began := time.Now()
	answer := askHTTP(c.t, c.network.Host("127.0.0.9:1"), method+" http://127.0.0.1:9094/api/v1"+path, "", body)
	require.Less(c.t, answer.status, http.StatusMultipleChoices, "%s: %s", request, answer.body)
	require.Less(c.t, time.Since(began), 4*time.Second, request)
	return answer.body
}

// connect returns a Kafka client, as a command has one, that cannot reach the given address.
func (c *httpCluster) connect(unreachable string) *operations.Cluster {
	dial := func(ctx context.Context, _, address string) (net.Conn, error) {
		if address == unreachable {
			return nil, &net.OpError{Op: "dial", Err: errors.New("connection refused")}
		}
		return c.network.Host("127.0.0.9:1").Dial(ctx, address)
	}
	cluster, err := operations.Connect(operations.Options{Timeout: 30 * time.Second, Open: func(more ...kgo.Opt) (*kgo.Client, error) {
		return kgo.NewClient(append(more, kgo.SeedBrokers("127.0.0.1:9092"), kgo.Dialer(dial), kgo.DisableClientMetrics())...)
	}})
	require.NoError(c.t, err)
	c.t.Cleanup(cluster.Close)
	return cluster
}

// createSpread creates the topics "spread", whose partition N is on broker N+1, and "near", which is on broker 1. Each
// partition has one record.
func (c *httpCluster) createSpread() {
	cluster := c.connect("")
	for name, assignment := range map[string][][]int32{"spread": {{1}, {2}, {3}}, "near": {{1}}} {
		_, err := topics.Create(c.t.Context(), cluster, topics.CreateRequest{Name: name, Partitions: -1, ReplicationFactor: -1, Assignment: assignment})
		require.NoError(c.t, err)
		for partition := range assignment {
			c.must("POST /topics/"+name+"/records", fmt.Sprintf(`{"partition": %d, "value": "a"}`, partition))
		}
	}
}

func TestALeaderThatIsDownButStillListedHidesNoOtherLeadersOffsets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startHTTPCluster(t, 0, false)
		c.createSpread()
		cluster := c.connect("127.0.0.3:9092")

		bounds, warning := cluster.Bounds(t.Context(), "spread", "near")
		require.ErrorContains(t, warning, `partition 2 of "spread": the leader, broker 3, does not answer`)
		one := admin.LogBounds{Start: 0, End: 1}
		require.Equal(t, []admin.LogBounds{one, one}, bounds["spread"][:2])
		require.Equal(t, []admin.LogBounds{one}, bounds["near"])
		start, end := bounds.Of("spread", 2)
		require.True(t, start == nil && end == nil)

		began := time.Now()
		spans, err := cluster.Locate(t.Context(), "spread", []int32{1}, operations.End)
		require.NoError(t, err)
		require.Equal(t, map[int32]operations.Span{1: {Start: 0, At: 1, End: 1}}, spans)
		require.Less(t, time.Since(began), 4*time.Second, "only the chosen partition's leader is asked")
	})
}

func TestAFrozenBrokerFailsOnlyWhatItLeadsOrCoordinates(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startHTTPCluster(t, 0, false)
		c.createSpread()
		const offsets = `{"offsets": [{"topic": "near", "partition": 0, "offset": 0}]}`
		for i := range 12 {
			c.must(fmt.Sprintf("PUT /groups/g%d/offsets", i), offsets)
		}
		list := func(query string) (listed struct {
			Items    []groups.Summary
			Warnings []string
		}) {
			require.NoError(t, json.Unmarshal([]byte(c.must("GET /groups"+query, "")), &listed))
			return listed
		}
		var reachable []string
		for _, g := range list("").Items {
			if g.Coordinator != 3 {
				reachable = append(reachable, g.Name)
			}
		}
		require.True(t, len(reachable) > 1 && len(reachable) < 12, reachable)

		// Broker 3 goes on sending heartbeats, and so stays among the brokers from which a Kafka client picks at random.
		c.network.Impair(memnet.Impairment{Cut: true, Greeting: string(rune(0x60+len(peer.Tunnel))) + string(peer.Tunnel)}, clusterPortOf(1), clusterPortOf(3))
		for range 8 {
			for _, query := range []string{"", "?topic=near"} {
				listed := list(query)
				require.Len(t, listed.Items, len(reachable))
				require.Contains(t, strings.Join(listed.Warnings, "\n"), "the groups that broker 3 coordinates are missing")
				for _, g := range listed.Items {
					require.Equal(t, new(int64(1)), g.TotalLag, g.Name)
				}
			}
			require.Regexp(t, `"name":"near".*?"records":1,.*"name":"spread".*?"records":null.*broker 3, does not answer`, c.must("GET /topics", ""))
			require.Contains(t, c.must("GET /topics/spread/records", ""), `"unread_partitions":[2]`)
			c.must("POST /topics/spread/trim", `{"before": "start", "partitions": [0, 1]}`)

			group := "/groups/" + reachable[0]
			c.must("POST "+group+"/move", c.must("POST "+group+"/move/preview", `{"to": "end", "topics": ["spread"], "partitions": [1]}`))
			require.Contains(t, c.must("DELETE "+group+"/offsets/spread", ""), `"partition":1,"offset":1`)
			c.must("DELETE "+group, "")
			c.must("PUT "+group+"/offsets", offsets)
			for id := 1; id <= 2; id++ {
				metrics := askHTTP(t, c.network.Host("127.0.0.9:1"), fmt.Sprintf("GET http://127.0.0.%d:9094/metrics", id), "", "")
				require.Contains(t, metrics.body, "\nikada_group_lag_complete 1\n")
			}
		}
	})
}
