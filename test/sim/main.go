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
	"syscall"
)

func main() {
	o, err := parseOptions(os.Args[1:], os.Stderr)
	if err == nil {
		err = run(o)
	}
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "sim:", err)
		os.Exit(1)
	}
}

func run(o options) error {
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
	totals, err := runSeeds(ctx, w, o, func(r outcome) { r.print(o) })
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
