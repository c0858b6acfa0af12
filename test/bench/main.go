// Command bench measures Ikada beside Apache Kafka on this machine. docs/reference/performance.md describes
// the method.
//
// A plan (the command line) names workloads. The runner takes each workload through several rounds, with one
// trial for each system in every round. The packages under internal/ hold the workloads, the load generator,
// the probes of the machine and the report.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/ikada-io/ikada/test/bench/internal/machine"
	"github.com/ikada-io/ikada/test/bench/internal/report"
	"github.com/ikada-io/ikada/test/bench/internal/workloads"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// mostOpenFiles is the limit on open files that each broker runs with.
const mostOpenFiles = 20_000

func main() {
	log.SetFlags(log.Ltime)
	if err := run(os.Args[1:]); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	plan, err := parsePlan(args, os.Stderr)
	if err != nil {
		return err
	}
	if plan.chartPath != "" {
		return drawChart(plan.jsonPath, plan.chartPath)
	}
	if plan.any(func(w workloads.Workload) bool { return w.Namespaces }) {
		if err := harness.EnterSandbox(plan.systemsToFetch()...); err != nil {
			log.Printf("the workloads that cut links will fail: %v", err)
		}
	}
	return measureAndReport(plan)
}

func measureAndReport(plan plan) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	// The client library's live heap is tiny and every fetch allocates, so without
	// this untouched block the collector would run hundreds of times a second.
	ballast := make([]byte, 128<<20)
	defer runtime.KeepAlive(ballast)

	description, describeErr := machine.Describe()
	openFiles, err := machine.LimitOpenFiles(mostOpenFiles)
	if err := errors.Join(describeErr, err); err != nil {
		return err
	}
	results := &report.Report{
		Date:         time.Now().UTC().Truncate(time.Second),
		Machine:      fmt.Sprintf("%s, %d open files", description, openFiles),
		KafkaVersion: harness.KafkaVersion,
		Plan:         plan,
	}
	// What was measured before a failure is still reported.
	return errors.Join(newRunner(plan, results).run(ctx), results.WriteTable(os.Stdout))
}

func drawChart(jsonPath, chartPath string) error {
	results, err := report.Load(jsonPath)
	if err != nil {
		return err
	}
	var svg bytes.Buffer
	if err := results.WriteChart(&svg); err != nil {
		return err
	}
	return os.WriteFile(chartPath, svg.Bytes(), 0o644)
}
