package broker

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/tunnel"
	"github.com/ikada-io/ikada/broker/internal/websession"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/internal/testutil/memnet"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/raftfsm"
)

// httpCluster is three brokers in a synctest bubble. Broker N is on the machine 127.0.0.N.
type httpCluster struct {
	t       *testing.T
	network *memnet.Hosts
	disks   [4]vfs.FS
	servers [4]*server
}

func clusterPortOf(id int) string { return fmt.Sprintf("127.0.0.%d:9093", id) }

func startHTTPCluster(t *testing.T, level int32, withLogins bool) *httpCluster {
	c, shared := &httpCluster{t: t, network: memnet.NewHosts(t)}, secret.New()
	var brokers []*Broker
	for id := 1; id <= 3; id++ {
		c.disks[id] = memfs.New(1 << 30)
		require.NoError(t, vfs.WriteFile(c.disks[id], "/cluster.secret", []byte(shared)))
		machine := env.Env{FS: c.disks[id], Network: c.network.Host(clusterPortOf(id)), Rand: env.SeededRand(uint64(id))}
		settings := map[string]string{
			"broker.id": fmt.Sprint(id), "log.dirs": "/a", "listeners": fmt.Sprintf("127.0.0.%d:9092", id),
			"http.listen": fmt.Sprintf("127.0.0.%d:9094", id), "http.session.timeout.ms": "60000",
			"cluster.listen": clusterPortOf(id), "cluster.join": clusterPortOf(1) + "," + clusterPortOf(2) + "," + clusterPortOf(3),
		}
		if withLogins {
			settings["listeners"], settings["cluster.secret.file"] = "SASL_PLAINTEXT://"+settings["listeners"], "/cluster.secret"
			settings["cluster.admin.user"], settings["cluster.admin.password"] = "admin", "right"
		}
		b, err := startTuned(machine, raftfsm.MemoryBackend(), tuning{foundingLevel: level, onOpen: func(s *server) { c.servers[id] = s }},
			Config{Logger: zaptest.NewLogger(t, zaptest.Level(zap.ErrorLevel)), Settings: settings})
		require.NoError(t, err)
		t.Cleanup(b.Kill)
		brokers = append(brokers, b)
	}
	for _, b := range brokers {
		require.NoError(t, b.WaitReady(t.Context()))
	}
	return c
}

type httpAnswer struct {
	status int
	header http.Header
	body   string
}

// askHTTP sends a request such as "GET http://127.0.0.1:9094/metrics" from a machine.
func askHTTP(t *testing.T, from env.Network, request, cookie, body string) httpAnswer {
	t.Helper()
	method, address, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(body))
	require.NoError(t, err)
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Cookie", cookie)
	dial := func(ctx context.Context, _, address string) (net.Conn, error) { return from.Dial(ctx, address) }
	response, err := (&http.Transport{DialContext: dial, DisableKeepAlives: true}).RoundTrip(r)
	require.NoError(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return httpAnswer{response.StatusCode, response.Header, string(data)}
}

// session calls a broker's route /session.
func (c *httpCluster) session(id int, method, cookie, body string) httpAnswer {
	c.t.Helper()
	return askHTTP(c.t, c.network.Host("127.0.0.9:1"), fmt.Sprintf("%s http://127.0.0.%d:9094/api/v1/session", method, id), cookie, body)
}

func (c *httpCluster) logIn(id int) (cookie string) {
	c.t.Helper()
	answer := c.session(id, http.MethodPost, "", `{"user": "admin", "password": "right"}`)
	require.Equal(c.t, http.StatusCreated, answer.status, answer.body)
	cookie, _, _ = strings.Cut(answer.header.Get("Set-Cookie"), ";")
	return cookie
}

func TestALogoutReachesABrokerThatWasCutOffAndASessionExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startHTTPCluster(t, 0, true)
		ended, kept := c.logIn(1), c.logIn(1)
		require.Equal(t, http.StatusOK, c.session(3, http.MethodGet, ended, "").status)

		healRest := c.network.Impair(memnet.Impairment{Cut: true}, clusterPortOf(1), clusterPortOf(3))
		heal := c.network.Impair(memnet.Impairment{Cut: true}, clusterPortOf(2), clusterPortOf(3))
		require.JSONEq(t, `{"warnings": ["broker 3 does not answer, and learns of the logout when it is back in touch"]}`,
			c.session(1, http.MethodDelete, ended, "").body)
		require.Contains(t, c.session(2, http.MethodGet, ended, "").body, "it was logged out")
		heal() // Only broker 2 can tell it.
		time.Sleep(5 * time.Second)
		require.Contains(t, c.session(3, http.MethodGet, ended, "").body, "it was logged out")

		healRest()
		time.Sleep(15 * time.Second)
		require.Equal(t, http.StatusOK, c.session(3, http.MethodGet, kept, "").status)
		time.Sleep(time.Minute)
		require.Contains(t, c.session(3, http.MethodGet, kept, "").body, "it has expired")
	})
}

func TestBeforeItsLevelTheConsoleReadsAndStoresNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startHTTPCluster(t, version.LevelHTTPChanges-1, true)
		first, second := c.logIn(1), c.logIn(2)
		both := first + "; " + second
		require.Regexp(t, `"user":"admin".*"read_only":"changes over HTTP need cluster level 3.*ikada cluster upgrade finalize`, c.session(1, http.MethodGet, both, "").body)
		require.Equal(t, http.StatusOK, c.session(2, http.MethodGet, both, "").status)
		require.Equal(t, http.StatusUnauthorized, c.session(3, http.MethodGet, both, "").status)

		const topics = " http://127.0.0.1:9094/api/v1/topics"
		browser := c.network.Host("127.0.0.9:1")
		require.Equal(t, http.StatusOK, askHTTP(t, browser, http.MethodGet+topics, both, "").status)
		refusal := askHTTP(t, browser, http.MethodPost+topics, both, `{"name": "orders"}`)
		require.Equal(t, http.StatusConflict, refusal.status)
		require.Contains(t, refusal.body, "ikada cluster upgrade finalize")

		require.JSONEq(t, `{"warnings": []}`, c.session(1, http.MethodDelete, first, "").body)
		for id := 1; id <= 3; id++ {
			require.Equal(t, http.StatusUnauthorized, c.session(id, http.MethodGet, first, "").status)
			_, err := c.disks[id].Size("/a/" + websession.FileName)
			require.Error(t, err)
		}
	})
}

func TestABrokerThatDoesNotHearItsControllerIsStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startHTTPCluster(t, 0, false) // With a secret, TLS would hide which protocol a connection carries.
		controller := int(c.servers[1].node.ControllerID())
		other := controller%3 + 1
		staleness := func() string { return c.session(other, http.MethodGet, "", "").header.Get("Ikada-Stale") }

		heal := c.network.Impair(memnet.Impairment{Delay: 200 * time.Millisecond}, clusterPortOf(controller), clusterPortOf(other))
		for range 50 {
			time.Sleep(170 * time.Millisecond)
			require.Empty(t, staleness(), "a slow network is no reason")
		}
		heal()

		heal = c.network.Impair(memnet.Impairment{Cut: true, Greeting: string(peer.Heartbeats)}, clusterPortOf(controller), clusterPortOf(other))
		time.Sleep(5 * time.Second)
		require.Contains(t, staleness(), "has lost contact with the controller")
		heal()
		time.Sleep(10 * time.Second)
		require.Empty(t, staleness())

		c.network.Impair(memnet.Impairment{Cut: true, Greeting: string(peer.Raft)}, clusterPortOf(controller), clusterPortOf(other))
		require.NoError(t, c.servers[controller].createTopic(t.Context(), "unseen", nil))
		time.Sleep(5 * time.Second)
		require.NotEmpty(t, staleness(), "its heartbeats are answered, but it gets no metadata")
	})
}

func TestABrokerThatStopsStillServesTheConsolesFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startHTTPCluster(t, 0, false)
		for other := 2; other <= 3; other++ { // The controlled shutdown then waits.
			c.network.Impair(memnet.Impairment{Cut: true}, clusterPortOf(1), clusterPortOf(other))
		}
		c.servers[1].cancel(errStopRequested)
		require.Equal(t, http.StatusOK, askHTTP(t, c.network.Host("127.0.0.9:1"), "GET http://127.0.0.1:9094/topics", "", "").status)
		require.JSONEq(t, `{"status": 503, "title": "Service Unavailable", "detail": "this broker is not ready: stopping"}`, c.session(1, http.MethodGet, "", "").body)
	})
}

func TestAnAnonymousCallerGetsNothingFromABrokerThatNeedsALogin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handlers := startHTTPCluster(t, 0, true).servers[1].joined.Load().handlers
		_, err := handlers.OpenTunnel(tunnel.Principal{Principal: auth.Anonymous, Address: "127.0.0.9:1"})
		require.ErrorContains(t, err, "every listener of this broker needs a login")
	})
}

// boundAsAsked is a network whose listeners for clients report the address that they were asked to bind. The simulated
// network alone has one address for each machine.
type boundAsAsked struct{ env.Network }

type portAt struct {
	env.Port
	address string
}

type listenerAt struct {
	net.Listener
	address string
}

func (n boundAsAsked) Reserve(address string) (env.Port, error) {
	port, err := n.Network.Reserve(address)
	return portAt{port, address}, err
}

func (p portAt) Listen() (net.Listener, error) {
	listener, err := p.Port.Listen()
	return listenerAt{listener, p.address}, err
}

func (l listenerAt) Addr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(l.address))
}

func TestOpeningThePortForMetricsPublishesNoRecords(t *testing.T) {
	for bind, want := range map[string]int{"127.0.0.1": http.StatusForbidden, "0.0.0.0": http.StatusOK, "192.0.2.1": http.StatusOK} {
		synctest.Test(t, func(t *testing.T) {
			network := memnet.NewHosts(t)
			machine := env.Env{FS: memfs.New(1 << 30), Network: boundAsAsked{network.Host("192.0.2.1:1")}, Rand: env.SeededRand(1)}
			b, err := startOn(machine, raftfsm.MemoryBackend(), Config{Settings: map[string]string{
				"log.dirs": "/a", "listeners": bind + ":9092", "advertised.listeners": "192.0.2.1:9092", "http.listen": "0.0.0.0:9094",
				"cluster.listen": "192.0.2.1:9093", "cluster.insecure": "true",
			}})
			require.NoError(t, err)
			t.Cleanup(b.Kill)
			require.NoError(t, b.WaitReady(t.Context()))
			for path, want := range map[string]int{"/api/v1/session": want, "/metrics": http.StatusOK, "/health/ready": http.StatusOK, "/": http.StatusOK} {
				answer := askHTTP(t, network.Host("192.0.2.9:1"), "GET http://192.0.2.1:9094"+path, "", "")
				require.Equal(t, want, answer.status, "%s with a listener on %s: %.300s", path, bind, answer.body)
			}
		})
	}
}
