package harness

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/internal/testutil/testport"
)

// System names a broker implementation.
type System string

// The systems that a Cluster can run.
const (
	Ikada System = "ikada"
	Kafka System = "kafka"
)

// Options describe a cluster. The zero value is three Ikada brokers at their defaults.
type Options struct {
	System  System
	Brokers int
	// Binary is the Ikada binary that the brokers run. The default is a build of this checkout.
	Binary string
	// Version is the release of Kafka that the brokers run. The default is KafkaVersion. One before 3.0 needs the setting
	// zookeeper.connect, with the address from RunZooKeeper.
	Version string
	// Settings are broker settings under Kafka's names, given to every broker.
	Settings map[string]string
	// Dir is where the cluster makes its directory; the default is the temporary directory.
	Dir string
	// StockJVM runs Kafka with the heap and flags of its own start script,
	// instead of flags that make it start quickly.
	StockJVM bool
	// Namespaces runs each broker in a network namespace of its own, so that links can be cut.
	Namespaces bool
	// LargePackets gives those links the packet size of loopback, so that a slow link can carry much traffic.
	LargePackets bool
	// TLS encrypts all but Kafka's controller traffic, on loopback. Clients need the cluster's ClientTLS.
	TLS bool
	// Logins implies TLS, and adds SCRAM logins and ACLs. Clients need the cluster's ClientLogin too. It is for Ikada only.
	Logins bool
}

// A driver launches the brokers of one system, and tells when they serve clients.
type driver interface {
	command(b *Broker) ([]string, error)
	ready(ctx context.Context, b *Broker) error
	// cleanExit reports whether the exit code is that of an orderly stop on SIGTERM.
	cleanExit(code int) bool
}

func newDriver(system System, opts Options) (driver, error) {
	switch system {
	case Ikada:
		return newIkadaDriver()
	case Kafka:
		return newKafkaDriver(cmp.Or(opts.Version, KafkaVersion), opts.StockJVM)
	default:
		return nil, fmt.Errorf("unknown system %q: choose %s or %s", system, Ikada, Kafka)
	}
}

// Cluster is a set of brokers with IDs from 1 up, each with its own ports and
// directory. It is safe for concurrent use.
type Cluster struct {
	// Patience is added to the time that a broker may take to start or to stop.
	Patience time.Duration

	System System
	// ClientTLS is nil unless Options.TLS is set.
	ClientTLS *tls.Config
	// ClientLogin is that of AdminUser, and is nil unless Options.Logins is set.
	ClientLogin sasl.Mechanism

	dir      string
	binary   string
	settings map[string]string
	driver   driver
	// seeds are the brokers that the cluster started with. Brokers that are added later join through them.
	seeds   []*Broker
	network *network // nil on loopback
	// pollInterval is how often WaitReady asks. It is short, because the benchmark times a start with it.
	pollInterval time.Duration

	mu      sync.Mutex
	brokers []*Broker
	disks   []mountedDisk
}

// mountedDisk is what a Cluster needs in order to close a Disk, which exists only on Linux.
type mountedDisk interface {
	Thaw() error
	Close() error
}

// New builds or downloads the system, and gives each broker its addresses and directory. Nothing runs yet.
func New(opts Options) (*Cluster, error) {
	c := &Cluster{System: cmp.Or(opts.System, Ikada), binary: opts.Binary, settings: opts.Settings, pollInterval: 10 * time.Millisecond}
	var err error
	if c.driver, err = newDriver(c.System, opts); err != nil {
		return nil, err
	}
	if c.dir, err = os.MkdirTemp(opts.Dir, string(c.System)+"-cluster-"); err != nil {
		return nil, err
	}
	if opts.Logins {
		if err := c.requireLogins(); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	if opts.TLS || opts.Logins {
		if err := c.encrypt(); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	if opts.Namespaces {
		if c.network, err = newNetwork(opts.LargePackets); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	for range cmp.Or(opts.Brokers, 3) {
		if _, err := c.Add(); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	c.seeds = c.Brokers()
	return c, nil
}

// Add prepares one more broker, which joins the cluster when it is started.
func (c *Cluster) Add() (*Broker, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	id := int32(len(c.brokers) + 1)
	dir := filepath.Join(c.dir, fmt.Sprintf("broker-%d", id))
	b := &Broker{
		ID:       id,
		DataDir:  filepath.Join(dir, "data"),
		Binary:   c.binary,
		Settings: map[string]string{},
		cluster:  c,
		dir:      dir,
	}
	if err := c.assignAddresses(b); err != nil {
		return nil, err
	}
	maps.Copy(b.Settings, c.settings)
	c.brokers = append(c.brokers, b)
	return b, os.MkdirAll(b.DataDir, 0o755)
}

// assignAddresses gives a broker its addresses.
func (c *Cluster) assignAddresses(b *Broker) (err error) {
	var addr func(int) string
	if c.network != nil {
		err = c.network.attach(b.ID, newNamespace)
		addr = func(i int) string { return fmt.Sprintf("%s:%d", c.network.address(b.ID), firstHostPort+i) }
	} else {
		b.ports, err = testport.Reserve()
		addr = b.ports.Addr
	}
	b.Addr, b.ClusterAddr, b.HTTPAddr = addr(0), addr(1), addr(2)
	return err
}

// Brokers returns every broker, running or not, in order of ID.
func (c *Cluster) Brokers() []*Broker {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.brokers)
}

// Broker returns the broker with the given ID, which must exist.
func (c *Cluster) Broker(id int32) *Broker { return c.Brokers()[id-1] }

// Addrs returns the Kafka address of every broker.
func (c *Cluster) Addrs() []string {
	var addrs []string
	for _, b := range c.Brokers() {
		addrs = append(addrs, b.Addr)
	}
	return addrs
}

// Bootstrap returns Addrs as a bootstrap.servers value.
func (c *Cluster) Bootstrap() string { return strings.Join(c.Addrs(), ",") }

// Start launches every broker that is not running and waits until all are ready.
func (c *Cluster) Start(ctx context.Context) error {
	err := c.each(func(b *Broker) error {
		if b.Running() {
			return nil
		}
		return b.Launch()
	})
	if err != nil {
		return err
	}
	waits, ctx := errgroup.WithContext(ctx)
	for _, b := range c.Brokers() {
		waits.Go(func() error { return b.WaitReady(ctx) })
	}
	return waits.Wait()
}

// Stop sends SIGTERM to every running broker at once and waits for them.
func (c *Cluster) Stop() error { return c.each((*Broker).Stop) }

// Kill sends SIGKILL to every running broker at once and waits for them.
func (c *Cluster) Kill() error { return c.each((*Broker).Kill) }

// Check reports brokers that exited unexpectedly, panicked or logged a data race.
func (c *Cluster) Check() error { return c.each((*Broker).check) }

// LogTails returns the last lines that each broker logged, for a failure report.
func (c *Cluster) LogTails() string {
	var report strings.Builder
	for _, b := range c.Brokers() {
		fmt.Fprintf(&report, "--- %s (%s)\n%s\n", b, b.Addr, lastLines(b.Log(), reportedLines))
	}
	return report.String()
}

// CloseKeepingFiles is like Close, but the brokers' logs, and data that is not on a Disk, stay in Options.Dir.
func (c *Cluster) CloseKeepingFiles() error {
	var errs []error
	for _, d := range c.allDisks() {
		errs = append(errs, d.Thaw()) // a broker that waits for a frozen disk cannot be killed
	}
	errs = append(errs, c.Kill(), c.Check(), c.releaseAddresses())
	for _, d := range slices.Backward(c.allDisks()) {
		errs = append(errs, d.Close())
	}
	return errors.Join(errs...)
}

func (c *Cluster) allDisks() []mountedDisk {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.disks)
}

// Close kills the brokers, frees their addresses and removes their files. Its error includes that of Check.
func (c *Cluster) Close() error {
	return errors.Join(c.CloseKeepingFiles(), os.RemoveAll(c.dir))
}

func (c *Cluster) releaseAddresses() error {
	if c.network != nil {
		return c.network.close()
	}
	return c.each(func(b *Broker) error { return b.ports.Release() })
}

// each runs action on all brokers concurrently.
func (c *Cluster) each(action func(*Broker) error) error {
	brokers := c.Brokers()
	errs := make([]error, len(brokers))
	var wg sync.WaitGroup
	for i, b := range brokers {
		wg.Go(func() { errs[i] = action(b) })
	}
	wg.Wait()
	return errors.Join(errs...)
}

// ClientOptions are those with which a franz-go client reaches the cluster.
func (c *Cluster) ClientOptions() []kgo.Opt {
	options := []kgo.Opt{kgo.SeedBrokers(c.Addrs()...), kgo.DisableClientMetrics()}
	if c.ClientTLS != nil {
		options = append(options, kgo.DialTLSConfig(c.ClientTLS))
	}
	if c.ClientLogin != nil {
		options = append(options, kgo.SASL(c.ClientLogin))
	}
	return options
}
