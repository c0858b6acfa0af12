package workloads

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/google/pprof/profile"
	"golang.org/x/sync/errgroup"
)

// profileLink runs work, and returns the part of the brokers' CPU time meanwhile that was the link's own, from 0 to 1.
// A profile's length is fixed when it starts, so each broker gives one after another until the work is done.
func (t *Trial) profileLink(ctx context.Context, work func() error) (share float64, err error) {
	var done atomic.Bool
	var own, all atomic.Int64
	var profilers errgroup.Group
	for _, b := range t.Cluster.Brokers() {
		profilers.Go(func() error {
			for last := false; !last; last = done.Load() {
				body, err := get(ctx, "http://"+b.HTTPAddr+"/debug/pprof/profile?seconds=1")
				if err != nil {
					return err
				}
				parsed, err := profile.ParseData(body)
				if err != nil {
					return err
				}
				for _, sample := range parsed.Sample {
					if all.Add(sample.Value[0]); isLinkWork(functionsOf(sample)) {
						own.Add(sample.Value[0])
					}
				}
				if t.ProfilePrefix != "" {
					path := fmt.Sprintf("%s.broker-%d.%d.cpu", t.ProfilePrefix, b.ID, parsed.TimeNanos)
					if err := saveProfile(path, body); err != nil {
						return err
					}
				}
			}
			return nil
		})
	}
	err = work()
	done.Store(true)
	err = errors.Join(err, profilers.Wait())
	return float64(own.Load()) / float64(max(all.Load(), 1)), err
}

// functionsOf lists a sample's stack from the innermost function outwards.
func functionsOf(sample *profile.Sample) (names []string) {
	for _, location := range sample.Location {
		for _, line := range location.Line {
			names = append(names, line.Function.Name)
		}
	}
	return names
}

// isLinkWork reports whether a stack does what MirrorMaker does in its own process. The innermost package that is known
// decides. All garbage collection counts, because a profile does not say whose garbage it is.
func isLinkWork(stack []string) bool {
	const module = "github.com/ikada-io/ikada/"
	for _, function := range stack {
		switch {
		case hasAnyPrefix(function, module+"replication.", module+"storage."):
			return false
		case hasAnyPrefix(function, module+"broker/internal/link.", "github.com/twmb/franz-go/pkg/kgo.", "runtime.gc", "runtime.bgsweep", "runtime.bgscavenge"):
			return true
		}
	}
	return false
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}
