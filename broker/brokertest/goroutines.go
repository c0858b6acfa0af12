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

// longestProbe is beyond the longest that memberlist waits for an answer.
const longestProbe = 15 * time.Second

// marked labels every goroutine that descends from start as this cluster's.
func (c *Cluster) marked(start func()) {
	pprof.Do(context.Background(), pprof.Labels("brokertest", filepath.Base(c.dir)), func(context.Context) { start() })
}

// awaitGossip is needed because memberlist does not wait for a probe that is in flight as it shuts
// down. A broker's own goroutines have all ended when it has stopped.
func (c *Cluster) awaitGossip() error {
	label := fmt.Sprintf("%q", filepath.Base(c.dir))
	probing := func(stack string) bool {
		return strings.Contains(stack, label) && strings.Contains(stack, "hashicorp/memberlist")
	}
	for deadline := time.Now().Add(longestProbe); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		var stacks strings.Builder
		if err := pprof.Lookup("goroutine").WriteTo(&stacks, 1); err != nil || !slices.ContainsFunc(strings.Split(stacks.String(), "\n\n"), probing) {
			return err
		}
	}
	return errors.New("the brokers' gossip is still running")
}
