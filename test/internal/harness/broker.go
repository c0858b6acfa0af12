package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/ikada-io/ikada/internal/testutil/testport"
)

// The limits are generous: they end a hang, and assert nothing about speed.
const (
	readyTimeout = 3 * time.Minute
	stopTimeout  = 90 * time.Second
)

// Broker is one member of a Cluster. It keeps its addresses and data across restarts.
type Broker struct {
	ID          int32
	Addr        string // Kafka protocol
	ClusterAddr string // Ikada's cluster port, or Kafka's controller listener
	HTTPAddr    string // Ikada only
	// A change of DataDir, Settings or Binary takes effect at the next launch.
	DataDir  string
	Settings map[string]string
	Binary   string // Ikada only; empty for a build of this checkout
	// MoreDataDirs follow DataDir in log.dirs, and take effect in the same way.
	MoreDataDirs []string

	cluster *Cluster
	dir     string
	ports   testport.Block

	mu   sync.Mutex
	runs []*process // every launch so far; only the last can be running
}

func (b *Broker) String() string { return fmt.Sprintf("%s broker %d", b.cluster.System, b.ID) }

// Launch starts the broker's process without waiting for it to serve.
func (b *Broker) Launch() error {
	if b.Running() {
		return fmt.Errorf("%s is already running", b)
	}
	argv, err := b.cluster.driver.command(b)
	if err != nil {
		return fmt.Errorf("preparing %s: %w", b, err)
	}
	if network := b.cluster.network; network != nil {
		argv = network.wrap(b.ID, argv)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	run, err := startProcess(argv, filepath.Join(b.dir, fmt.Sprintf("run-%d.log", len(b.runs)+1)))
	if err != nil {
		return fmt.Errorf("launching %s: %w", b, err)
	}
	b.runs = append(b.runs, run)
	return nil
}

// WaitReady waits until the launched broker serves clients. It fails at once if the process exits.
func (b *Broker) WaitReady(ctx context.Context) error {
	run := b.latest()
	if run == nil {
		return fmt.Errorf("%s was never launched", b)
	}
	ctx, cancel := context.WithTimeout(ctx, readyTimeout+b.cluster.Patience)
	defer cancel()
	var reason error
	for {
		err := b.cluster.driver.ready(ctx, b)
		if err == nil {
			return nil
		}
		if reason == nil || ctx.Err() == nil {
			reason = err
		}
		select {
		case <-run.exited:
			return fmt.Errorf("%s ended before it was ready: %s", b, run.describeExit())
		case <-ctx.Done():
			return fmt.Errorf("%s is not ready (%w): %w", b, reason, ctx.Err())
		case <-time.After(b.cluster.pollInterval):
		}
	}
}

// Start launches the broker and waits until it is ready.
func (b *Broker) Start(ctx context.Context) error {
	if err := b.Launch(); err != nil {
		return err
	}
	return b.WaitReady(ctx)
}

// Stop sends SIGTERM to a running broker and waits for it. Anything but an orderly exit is an error.
func (b *Broker) Stop() error {
	if !b.Running() {
		return nil
	}
	run := b.latest()
	// A paused process acts on the signal only once it is resumed.
	if err := errors.Join(run.end(syscall.SIGTERM), run.signal(syscall.SIGCONT)); err != nil {
		return err
	}
	select {
	case <-run.exited:
	case <-time.After(stopTimeout + b.cluster.Patience):
		return errors.Join(fmt.Errorf("%s still runs %v after SIGTERM", b, stopTimeout+b.cluster.Patience), b.Kill())
	}
	if !b.cluster.driver.cleanExit(run.exitCode()) {
		return fmt.Errorf("%s stopped badly: %s", b, run.describeExit())
	}
	return nil
}

// Kill sends SIGKILL to a running broker and waits for it.
func (b *Broker) Kill() error {
	if !b.Running() {
		return nil
	}
	return b.latest().kill()
}

// Quit ends a running broker with SIGQUIT, which makes it write the stack of every goroutine to its log.
func (b *Broker) Quit() error {
	if !b.Running() {
		return nil
	}
	return errors.Join(b.latest().end(syscall.SIGQUIT), b.latest().signal(syscall.SIGCONT))
}

// Pause freezes a running broker with SIGSTOP. Its kernel still accepts connections and data.
func (b *Broker) Pause() error {
	if err := b.signal(syscall.SIGSTOP); err != nil {
		return err
	}
	// Threads run on until one of them has been scheduled to take the signal.
	for run := b.latest(); run.running() && !frozen(b.PID()); {
		time.Sleep(time.Millisecond)
	}
	return nil
}

// Resume lets a paused broker go on.
func (b *Broker) Resume() error { return b.signal(syscall.SIGCONT) }

func (b *Broker) signal(signal os.Signal) error {
	if !b.Running() {
		return fmt.Errorf("%s is not running", b)
	}
	return b.latest().signal(signal)
}

// Restart is Stop followed by Start.
func (b *Broker) Restart(ctx context.Context) error {
	if err := b.Stop(); err != nil {
		return err
	}
	return b.Start(ctx)
}

// WaitExit waits for a broker that is expected to end by itself, and returns its exit code.
func (b *Broker) WaitExit(ctx context.Context) (int, error) {
	run := b.latest()
	if run == nil {
		return 0, fmt.Errorf("%s was never launched", b)
	}
	select {
	case <-run.exited:
		run.exitExpected.Store(true)
		return run.exitCode(), nil
	case <-ctx.Done():
		return 0, fmt.Errorf("%s still runs: %w", b, ctx.Err())
	}
}

// Wipe empties the data directory of a broker that is not running, as a new disk would.
func (b *Broker) Wipe() error {
	if b.Running() {
		return fmt.Errorf("%s is running", b)
	}
	return errors.Join(os.RemoveAll(b.DataDir), os.MkdirAll(b.DataDir, 0o755))
}

// Running reports whether the broker has a live process.
func (b *Broker) Running() bool {
	run := b.latest()
	return run != nil && run.running()
}

// PID returns the ID of the broker's latest process. The broker must have been launched.
func (b *Broker) PID() int { return b.latest().cmd.Process.Pid }

// PartitionDir returns where the broker keeps its replica of a partition.
func (b *Broker) PartitionDir(topic string, partition int32) string {
	return filepath.Join(b.DataDir, fmt.Sprintf("%s-%d", topic, partition))
}

// Log returns the output of all the broker's launches, oldest first.
func (b *Broker) Log() string {
	var log strings.Builder
	for _, run := range b.allRuns() {
		log.WriteString(run.output())
	}
	return log.String()
}

// LatestLog returns the output of the broker's latest process. The broker must have been launched.
func (b *Broker) LatestLog() string { return b.latest().output() }

// check reports any launch of the broker that crashed, raced or exited unexpectedly.
func (b *Broker) check() error {
	var errs []error
	for _, run := range b.allRuns() {
		if crash := findCrash(run.output()); crash != "" {
			errs = append(errs, fmt.Errorf("%s logged:\n%s", b, crash))
		} else if !run.running() && !run.exitExpected.Load() {
			errs = append(errs, fmt.Errorf("%s ended by itself: %s", b, run.describeExit()))
		}
	}
	return errors.Join(errs...)
}

func (b *Broker) allRuns() []*process {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.runs)
}

func (b *Broker) latest() *process {
	runs := b.allRuns()
	if len(runs) == 0 {
		return nil
	}
	return runs[len(runs)-1]
}
