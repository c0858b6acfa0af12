// Command sim runs whole clusters of real brokers and clients on a simulated clock, network and disks, injects
// faults, and checks the guarantees in docs/reference/guarantees.md. A seed always gives the same run.
//
// It builds internal/worker with an overlay of the Go runtime (internal/overlay), and starts it once for each
// run. internal/world has the machines and the checks, and internal/scenario the faults.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"syscall"
	"time"
)

// options are the command's flags.
type options struct {
	firstSeed, seeds, repeatEvery uint64
	scenarios, faults, mutations  string
	dir, profile                  string
	limit                         time.Duration
	workers, failures             int
	logs, counts                  bool
}

func main() {
	var o options
	flag.Uint64Var(&o.firstSeed, "sim.seed", 1, "the first seed")
	flag.Uint64Var(&o.seeds, "sim.seeds", 100, "how many seeds to run")
	flag.DurationVar(&o.limit, "sim.for", 0, "start no further seed after this long")
	flag.StringVar(&o.scenarios, "sim.scenario", "", "play the scripted scenarios that match this `regexp`, in place of random faults")
	flag.StringVar(&o.faults, "sim.faults", "", "draw only the random faults whose names match this `regexp`")
	flag.StringVar(&o.mutations, "sim.mutate", "", "take out each safety rule that matches this `regexp` in turn, and require some seed to fail")
	flag.Uint64Var(&o.repeatEvery, "sim.repeat", 20, "run one seed in so many twice, and require the same digest (0 for none)")
	flag.IntVar(&o.failures, "sim.failures", 1, "stop after so many runs have failed")
	flag.IntVar(&o.workers, "sim.workers", runtime.GOMAXPROCS(0), "how many runs go on at once")
	flag.BoolVar(&o.logs, "sim.logs", false, "print the whole history of each run")
	flag.BoolVar(&o.counts, "sim.counts", false, "print how many runs reached each fault and each message of the brokers")
	flag.StringVar(&o.profile, "sim.coverprofile", "", "write how often each block of the broker ran to this `file`, for go tool cover")
	flag.StringVar(&o.dir, "sim.dir", "bin/sim", "where failed runs leave their files")
	flag.Parse()
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "sim:", err)
		os.Exit(1)
	}
}

func run(o options) error {
	if flag.NArg() > 0 || o.workers < 1 || o.failures < 1 || o.seeds < 1 {
		return errors.New("it takes only flags, and -sim.seeds, -sim.workers and -sim.failures must be at least 1")
	}
	if _, err := regexp.Compile(o.faults); err != nil {
		return fmt.Errorf("-sim.faults: %w", err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if o.mutations != "" {
		return catchMutations(ctx, o)
	}
	w, err := buildWorker(ctx, o.profile != "")
	if err != nil {
		return err
	}
	defer w.remove()
	totals, err := hunt(ctx, w, o, func(r outcome) { r.print(o) })
	if err != nil {
		return err
	}
	totals.print(o)
	if o.profile != "" {
		if err := w.writeProfile(ctx, o.profile); err != nil {
			return err
		}
	}
	if totals.failed > 0 {
		return fmt.Errorf("%d of %d runs failed", totals.failed, totals.runs)
	}
	return nil
}
