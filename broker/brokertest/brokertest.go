// Package brokertest runs a real Ikada cluster inside a Go test, on free ports of 127.0.0.1.
//
// [Start] returns a [Cluster] whose brokers are ready, and closes it when the test ends. Clients
// connect to [Cluster.Addrs]. A test can then stop, kill and restart brokers by their IDs, and
// change the [Cluster.Settings] of a broker that is down. All brokers run in the test's process,
// with their data in a temporary directory.
package brokertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/testutil/testport"
)

const (
	maxBrokers   = 15
	readyTimeout = time.Minute
)

// reservedSettings are those that Options.Settings cannot hold, because each broker needs its own value.
var reservedSettings = []string{
	"broker.id", "log.dirs", "metadata.log.dir", "listeners", "advertised.listeners", "http.listen",
	"cluster.listen", "cluster.advertise", "cluster.join",
}

// The indexes of a broker's ports within its testport.Block.
const (
	kafkaPort = iota
	clusterPort
	httpPort
)

// Options describe a cluster. The zero value is one broker with the default settings.
type Options struct {
	// Brokers is how many there are, up to 15. Their IDs count from 1.
	Brokers int
	// Settings apply to every broker, by the names that server.properties uses. IDs, directories
	// and addresses cannot be set. With logins or ACLs, the brokers get a cluster secret by themselves.
	Settings map[string]string
	// Logger gets the brokers' logs, with each broker's ID in the field logged_by. Nil discards them.
	Logger *zap.Logger
	// Unstarted leaves every broker down, for the test to start. The cluster forms once all have started.
	Unstarted bool
}

// Cluster is a set of brokers in this process. It is safe for concurrent use. A broker keeps its
// ports and its data while it is down.
type Cluster struct {
	dir   string
	nodes []*node
}

// node is one broker of a Cluster, across its restarts.
type node struct {
	config broker.Config
	ports  testport.Block

	mu      sync.Mutex
	running *broker.Broker // nil while the broker is down
	closed  bool
}

// Start calls New, and closes the cluster when the test ends. An error from either fails the test.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	c, err := New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
	return c
}

// New starts a cluster and returns once every broker is ready. The caller must close the cluster.
func New(options Options) (*Cluster, error) {
	if options.Brokers < 0 || options.Brokers > maxBrokers {
		return nil, fmt.Errorf("a test cluster has from 1 to %d brokers, not %d", maxBrokers, options.Brokers)
	}
	dir, err := os.MkdirTemp("", "brokertest")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir}
	if err = c.configure(options); err == nil && !options.Unstarted {
		err = c.StartBrokers(c.ids()...)
	}
	if err != nil {
		_ = c.Close() // the first error is the one that explains
		return nil, err
	}
	return c, nil
}

// configure reserves the ports of each broker and chooses its settings.
func (c *Cluster) configure(options Options) error {
	for key := range options.Settings {
		if slices.Contains(reservedSettings, key) {
			return fmt.Errorf("%s cannot be set, as a test cluster chooses it for each broker; use Cluster.Settings", key)
		}
	}
	var seeds []string
	for range max(options.Brokers, 1) {
		ports, err := testport.Reserve()
		if err != nil {
			return err
		}
		c.nodes, seeds = append(c.nodes, &node{ports: ports}), append(seeds, ports.Addr(clusterPort))
	}
	for i, n := range c.nodes {
		id := strconv.Itoa(i + 1)
		settings := map[string]string{
			"broker.id": id, "log.dirs": filepath.Join(c.dir, id), "listeners": n.ports.Addr(kafkaPort), "http.listen": n.ports.Addr(httpPort),
			"cluster.listen": seeds[i], "cluster.join": strings.Join(seeds, ","),
		}
		maps.Copy(settings, options.Settings)
		if err := config.AddSecretIfNeeded(settings, filepath.Join(c.dir, "cluster.secret")); err != nil {
			return err
		}
		n.config = broker.Config{Settings: settings, Logger: cmp.Or(options.Logger, zap.NewNop()).With(zap.Int("logged_by", i+1))}
	}
	return nil
}

func (c *Cluster) ids() (ids []int) {
	for i := range c.nodes {
		ids = append(ids, i+1)
	}
	return ids
}

// Addrs are the brokers' addresses for Kafka clients, in order of ID.
func (c *Cluster) Addrs() []string { return c.addrs(kafkaPort) }

// HTTPAddrs are the addresses of the brokers' consoles, metrics and health checks, in order of ID.
func (c *Cluster) HTTPAddrs() []string { return c.addrs(httpPort) }

func (c *Cluster) addrs(port int) (addrs []string) {
	for _, n := range c.nodes {
		addrs = append(addrs, n.ports.Addr(port))
	}
	return addrs
}

// Settings returns the settings of a broker, which must exist. The test may change the map while
// that broker is down, and the broker's next start uses the changes.
func (c *Cluster) Settings(id int) map[string]string { return c.nodes[id-1].config.Settings }

// Broker returns a broker, which must exist, or nil while it is down. A broker that has ended by
// itself counts as running until StopBrokers or KillBrokers is called for it.
func (c *Cluster) Broker(id int) *broker.Broker {
	n := c.nodes[id-1]
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.running
}

// LaunchBrokers starts brokers that are down, and does not wait for them to become ready.
func (c *Cluster) LaunchBrokers(ids ...int) error { return c.each(ids, c.launch) }

func (c *Cluster) launch(n *node) (err error) {
	switch {
	case n.closed:
		return errors.New("the cluster is closed")
	case n.running != nil:
		return errors.New("it is running already")
	}
	c.withLabel(func() { n.running, err = broker.Start(n.config) })
	return err
}

// StartBrokers starts brokers that are down, and returns once they are ready. A broker is ready
// only while a majority of the Raft voters runs, and any three brokers may be the voters. So if
// the quorum is lost, name all the brokers that are down in one call.
func (c *Cluster) StartBrokers(ids ...int) error {
	ctx, cancel := context.WithTimeout(context.Background(), readyTimeout)
	defer cancel()
	return c.each(ids, func(n *node) error {
		err := c.launch(n)
		if err == nil {
			if err = n.running.WaitReady(ctx); err != nil {
				_ = n.kill()
			}
		}
		if err != nil && n.running == nil {
			cancel() // the others may be waiting for this one
		}
		return err
	})
}

// StopBrokers stops running brokers with a controlled shutdown, as SIGTERM would.
func (c *Cluster) StopBrokers(ids ...int) error {
	return c.each(ids, func(n *node) error {
		if n.running == nil {
			return errDown
		}
		defer func() { n.running = nil }()
		return n.running.Stop()
	})
}

// KillBrokers stops running brokers as a crash would.
func (c *Cluster) KillBrokers(ids ...int) error {
	return c.each(ids, func(n *node) error {
		if n.running == nil {
			return errDown
		}
		return n.kill()
	})
}

var errDown = errors.New("it is down already")

// kill ends the broker if it runs. If it had already failed by itself, kill returns the reason.
func (n *node) kill() (err error) {
	if n.running != nil {
		err = n.running.Err()
		n.running.Kill()
		n.running = nil
	}
	return err
}

// Close ends the brokers, deletes their data, and returns once none of their goroutines is left.
// It reports a broker that had failed, and is safe to repeat.
func (c *Cluster) Close() error {
	err := c.each(c.ids(), func(n *node) error {
		if n.closed {
			return nil
		}
		n.closed = true
		return errors.Join(n.kill(), n.ports.Release())
	})
	return errors.Join(err, os.RemoveAll(c.dir), c.awaitGossip())
}

// each acts on all the brokers at once, holding the lock of each.
func (c *Cluster) each(ids []int, act func(*node) error) error {
	for _, id := range ids {
		if id < 1 || id > len(c.nodes) {
			return fmt.Errorf("there is no broker %d; the IDs are 1 to %d", id, len(c.nodes))
		}
	}
	errs := make([]error, len(ids))
	var acting sync.WaitGroup
	for i, id := range ids {
		acting.Go(func() {
			n := c.nodes[id-1]
			n.mu.Lock()
			defer n.mu.Unlock()
			if err := act(n); err != nil {
				errs[i] = fmt.Errorf("broker %d: %w", id, err)
			}
		})
	}
	acting.Wait()
	return errors.Join(errs...)
}
