package integration_test

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAPageNamesWhatItsAddressLacks(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	for _, path := range []string{"/groups/missing", "/metadata?path=/missing", "/links/missing"} {
		require.Contains(t, c.api(1).refused(http.StatusNotFound, "GET "+path, ""), "missing")
	}
	require.Contains(t, c.api(1).refused(http.StatusNotFound, "GET /topics/missing/partitions", ""), "missing")
	require.NotContains(t, c.api(2).topicNames(""), "missing", "looking creates nothing")
}

func TestTheConsoleSaysWhatIsWrongEvenWithoutAQuorum(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.createTopic("orders", 250)
	c.api(1).awaitVerdict(`"healthy":true`)
	last := decoded[topicPage](c.api(1), "GET /topics/orders/partitions?skip=200&limit=100", "")
	require.Equal(t, []int{200, 50, 250}, []int{int(last.Items[0].Index), len(last.Items), last.Total})
	c.stop(3)
	c.api(1).awaitVerdict("broker 3 is down")
	require.Contains(t, string(c.api(1).must("GET /topics?filter=+ORD", "").Body), `"under_replicated":250`)
	c.stop(2)
	c.api(1).awaitVerdict("has no controller")
	require.Zero(t, c.total("ikada_raft_has_leader"))
}

// getAs requests a path under a host name, with further headers in pairs of a name and a value.
func (c *cluster) getAs(host, path string, headers ...string) (status int) {
	request, err := http.NewRequestWithContext(testContext(c.t), http.MethodGet, c.site(1)+path, http.NoBody)
	require.NoError(c.t, err)
	request.Host = host
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	status, _ = c.do(request)
	return status
}

func TestWithoutLoginsAForeignNameIsRefused(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, "http.hosts=a.example, Proxy.example", "advertised.listeners=PLAINTEXT://kafka.example:9092", "http.profiling=true")
	for host, known := range map[string]bool{
		"other.example:9094": false, "svc.other.example": false,
		"localhost:9094": true, "[::1]:9094": true, "proxy.example": true, "kafka.example:9094": true, "kafka.example.:9094": true,
	} {
		want := map[bool]int{true: http.StatusOK, false: http.StatusMisdirectedRequest}[known]
		for _, path := range []string{"/", "/api/v1/session", "/debug/pprof/"} {
			require.Equal(t, want, c.getAs(host, path), host+path)
		}
		// A page's script can change the first of these, but the browser always sends one of the others.
		for _, browser := range [][]string{{"User-Agent", "Mozilla/5.0"}, {"Accept-Encoding", "gzip, deflate"}, {"Range", "bytes=0-"}} {
			require.Equal(t, want, c.getAs(host, "/metrics", browser...), "%s %v", host, browser)
		}
	}
	for _, pod := range []string{"ikada-0.ikada", "ikada-0.ikada.prod", "ikada-0.ikada.prod.svc.k8s.example"} {
		require.Equal(t, http.StatusOK, c.getAs(pod+":9094", "/metrics", "User-Agent", "Prometheus/3.5.0"), pod)
	}
	for _, pod := range []string{"ikada-0.ikada.prod.svc", "ikada-0.ikada.prod.svc.cluster.local.", "10-0-0-7.prod.pod.cluster.local"} {
		require.Equal(t, http.StatusOK, c.getAs(pod+":9094", "/metrics", "Accept-Encoding", "gzip, deflate"), pod)
	}
}

func (c *cluster) beginHTTP(request string) net.Conn {
	conn, err := net.Dial("tcp", c.settings[1]["http.listen"])
	require.NoError(c.t, err)
	c.t.Cleanup(func() { _ = conn.Close() })
	require.NoError(c.t, conn.SetDeadline(time.Now().Add(testTimeout)))
	_, err = io.WriteString(conn, request)
	require.NoError(c.t, err)
	return conn
}

func TestIdleHTTPConnectionsGiveWayToHealthChecks(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	for range 300 {
		line, err := bufio.NewReader(c.beginHTTP("GET /health/live HTTP/1.1\r\nHost: localhost\r\n\r\n")).ReadString('\n')
		require.NoError(t, err)
		require.Contains(t, line, "200")
	}
}

func TestAStopHangsUpOnAnUnfinishedRequest(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	conn := c.beginHTTP("GET /static/any/main.js HTTP/1.1\r\nHost: localhost\r\nContent-Length: 10\r\n\r\n")
	c.mustGet(1, "/")
	c.stop(1)
	answer, _ := io.ReadAll(conn)
	require.Empty(t, string(answer), "it would be answered if the stop had waited out its timeout")
}

func TestTheHTTPPortTakesLoginsAndObeysACLs(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 3, "SASL_SSL", "http.tls=true", "http.profiling=true")
	c.addUsers("alice", "prometheus")
	for _, topic := range []string{"readable", "described", "salaries"} {
		c.createTopic(topic, 3)
		c.write(numbered(topic, 3, 3)...)
		c.commitAt(topic+"-group", topic, 0)
	}
	c.commitAt("readable-group", "salaries", 0)
	c.allow("alice", onTopic(kmsg.ACLOperationRead, "readable"), onTopic(kmsg.ACLOperationDescribe, "described"), onGroup(kmsg.ACLOperationDescribe, "readable-group"))
	c.allow("prometheus", onCluster(kmsg.ACLOperationDescribe))
	as := func(user string) []string { return []string{user, passwordOf(user)} }

	c.mustGet(1, "/health/ready")
	for path, allowed := range map[string]string{
		"/api/v1/cluster": "prometheus", "/api/v1/reassignments": "prometheus",
		"/api/v1/links": "prometheus", "/metrics": "prometheus", "/api/v1/metadata": "", "/debug/pprof/heap": "",
		"/api/v1/topics": "alice prometheus", "/api/v1/groups": "alice prometheus", "/api/v1/groups/readable-group": "alice",
		"/api/v1/topics/described/partitions": "alice", "/api/v1/topics/salaries/partitions": "",
		"/api/v1/topics/readable/records": "alice", "/api/v1/topics/described/records": "", "/api/v1/topics/salaries/records": "",
	} {
		c.mustGet(1, path, as("admin")...)
		for _, login := range [][]string{nil, {"admin", "wrong"}, {"nobody", ""}, {"", ""}, {"alice\x00admin", passwordOf("admin")}} {
			status, _ := c.get(1, path, login...)
			require.Equal(t, http.StatusUnauthorized, status, "%s as %q", path, login)
		}
		for _, user := range []string{"alice", "prometheus"} {
			status, page := c.get(1, path, as(user)...)
			if strings.Contains(allowed, user) {
				require.Equal(t, http.StatusOK, status, "%s as %s", path, user)
			} else if user == "alice" || !strings.HasPrefix(path, "/api/v1/groups/") { // describing the cluster lists groups
				require.Equal(t, http.StatusForbidden, status, "%s as %s: %s", path, user, page)
				require.NotContains(t, page, "value-")
			}
			if user == "alice" && !strings.Contains(path, "salaries") {
				require.NotContains(t, page, "salaries", path)
			}
		}
	}
	require.Contains(t, c.mustGet(2, "/api/v1/topics/readable/records", as("alice")...), "value-2")
	c.awaitLog(`User:alice.*described`)
	require.NotContains(t, c.logged(), passwordOf("admin"))
}
