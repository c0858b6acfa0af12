// Command bench measures Ikada beside Apache Kafka on this machine.
// docs/performance.md describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"syscall"
)

func main() {
	log.SetFlags(log.Ltime)
	plan, err := parsePlan(os.Args[1:], os.Stderr)
	if err == nil {
		err = measureAndReport(plan)
	}
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func measureAndReport(plan plan) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	// The clients' live heap is tiny and every fetch allocates, so without this
	// untouched block the collector would run hundreds of times a second.
	ballast := make([]byte, 128<<20)
	defer runtime.KeepAlive(ballast)

	report, err := newReport(plan)
	if err != nil {
		return err
	}
	// What was measured before a failure is still reported.
	err = (&runner{plan: plan, report: report}).run(ctx)
	return errors.Join(err, report.writeTable(os.Stdout), report.writeJSON(plan.JSONPath))
}
