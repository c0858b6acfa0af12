package integration_test

import (
	"maps"
	"net"
	"net/http"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker"
)

func (c *cluster) requireWaiting(id int32, login ...string) {
	c.t.Helper()
	_, err := net.Dial("tcp", c.addr(id))
	require.ErrorIs(c.t, err, syscall.ECONNREFUSED)
	scraped := c.mustGet(id, "/metrics", login...)
	for _, series := range []string{"ikada_active_controller 0", "ikada_raft_has_leader 0", "ikada_ready 0"} {
		require.Contains(c.t, scraped, "\n"+series+"\n")
	}
}

func TestAWaitingBrokerRefusesClientsAndServesMetrics(t *testing.T) {
	t.Parallel()
	c := prepareCluster(t, 2)
	first := c.launch(1)
	c.requireWaiting(1)
	for _, path := range []string{"/", "/login", "/static/any/main.js"} {
		c.mustGet(1, path)
	}
	status, refusal := c.get(1, "/api/v1/session")
	require.Equal(t, http.StatusServiceUnavailable, status)
	require.Regexp(t, `^\{.*"detail":"this broker is not ready: \w`, refusal)
	require.Equal(t, http.StatusMisdirectedRequest, c.getAs("elsewhere.example", "/metrics", "User-Agent", "Mozilla/5.0"))
	require.Equal(t, http.StatusOK, c.getAs("ikada-0.ikada.prod", "/metrics"))

	if runtime.GOOS == "linux" {
		clashing := maps.Clone(c.settings[2])
		clashing["listeners"] = c.settings[1]["listeners"]
		_, err := broker.Start(broker.Config{Settings: clashing})
		require.ErrorIs(t, err, syscall.EADDRINUSE)
	}

	c.start(2)
	require.NoError(t, first.WaitReady(testContext(t)))
	c.createTopic("orders", 1)
	require.EqualValues(t, 1, c.total("ikada_active_controller"))
	require.Len(t, c.dial(1).topic("orders").Partitions, 1)
}

func TestAWaitingBrokerKeepsTheAccessRulesOfItsMetrics(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 3, "SASL_PLAINTEXT")
	c.addUsers("prometheus", "visitor")
	c.allow("prometheus", onCluster(kmsg.ACLOperationDescribe))
	for id := range int32(3) {
		c.stop(id + 1)
	}
	c.launch(1)
	c.requireWaiting(1, "prometheus", passwordOf("prometheus"))
	for _, test := range []struct {
		login  []string
		status int
	}{
		{nil, http.StatusUnauthorized},
		{[]string{"prometheus", "wrong"}, http.StatusUnauthorized},
		{[]string{"visitor", passwordOf("visitor")}, http.StatusForbidden},
	} {
		status, _ := c.get(1, "/metrics", test.login...)
		require.Equal(t, test.status, status, test.login)
	}

	c.settings[2]["log.dirs"] = t.TempDir()
	c.stop(1)
	c.launch(2)
	status, _ := c.get(2, "/metrics", "admin", passwordOf("admin"))
	require.Equal(t, http.StatusServiceUnavailable, status, "a broker without metadata can check no login")
}
