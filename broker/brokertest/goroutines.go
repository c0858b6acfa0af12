package brokertest

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strings"
	"time"
)

// longestProbe is longer than memberlist ever waits for the answer to a probe.
const longestProbe = 15 * time.Second

// withLabel calls start, and gives every goroutine that descends from it this cluster's profiler label.
func (c *Cluster) withLabel(start func()) {
	pprof.Do(context.Background(), pprof.Labels("brokertest", filepath.Base(c.dir)), func(context.Context) { start() })
}

// awaitGossip waits until none of this cluster's goroutines is inside memberlist. A broker's own
// goroutines have all ended when it has stopped, but memberlist does not wait for a probe that is
// in flight as it shuts down.
func (c *Cluster) awaitGossip() error {
	label := fmt.Sprintf("%q", filepath.Base(c.dir))
	probing := func(stack string) bool {
		return strings.Contains(stack, label) && strings.Contains(stack, "hashicorp/memberlist")
	}
	for deadline := time.Now().Add(longestProbe); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		var stacks strings.Builder
		if err := pprof.Lookup("goroutine").WriteTo(&stacks, 1); err != nil || !slices.ContainsFunc(strings.Split(stacks.String(), "\n\n"), probing) {
			return err
		}
	}
	return errors.New("the brokers' gossip is still running")
}
