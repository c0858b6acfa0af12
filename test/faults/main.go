// Command faults runs real brokers under real clients while it kills the brokers, cuts their power, cuts and slows
// their network, fills and slows their disks, and corrupts their files. It records what the clients saw, and checks
// that history against the guarantees in docs/reference/guarantees.md.
//
// The work is divided as in a Jepsen test. Under internal/, nemesis injects the faults, and disk reads and
// corrupts files. Under ../internal/, workload runs the clients, history records events, and checker finds
// violations.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/ikada-io/ikada/test/internal/checker"
	"github.com/ikada-io/ikada/test/internal/harness"
	"github.com/ikada-io/ikada/test/internal/history"
)

func main() {
	log.SetFlags(log.Ltime | log.Lmicroseconds | log.LUTC)
	p, err := parsePlan(os.Args[1:], os.Stderr)
	switch {
	case err != nil:
	case p.recheck != "":
		err = check(p.recheck)
	default:
		err = runAndCheck(p)
	}
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "faults:", err)
		os.Exit(1)
	}
}

// runAndCheck runs a cluster under faults and checks the history. It keeps the files of a run that fails.
func runAndCheck(p plan) error {
	if err := harness.EnterSandbox(harness.Ikada); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer context.AfterFunc(ctx, func() { log.Print("interrupted: stopping the brokers and removing their disks") })()
	dir, err := os.MkdirTemp(p.dir, fmt.Sprintf("ikada-faults-%d-", p.seed))
	if err != nil {
		return err
	}
	log.Printf("seed %d, %d brokers, %v, in %s", p.seed, p.brokers, p.duration, dir)
	path := filepath.Join(dir, "history.jsonl")
	h, err := history.Create(path)
	if err != nil {
		return err
	}
	notes, err := run(ctx, p, dir, h)
	if ctx.Err() != nil {
		h.Add(history.Event{Kind: history.Problem, Name: "the run was interrupted", Detail: "what it has recorded is checked all the same"})
	}
	if err = errors.Join(err, h.Close()); ctx.Err() == nil {
		err = errors.Join(err, check(path))
	} else {
		err = errors.Join(err, fmt.Errorf("interrupted before the check, which -check %s makes", path))
	}
	for _, note := range notes {
		fmt.Println("NOTE:", note)
	}
	if err != nil {
		return fmt.Errorf("%w\nfailed with -seed %d -brokers %d; the history and the brokers' logs and data are in %s", err, p.seed, p.brokers, dir)
	}
	if p.keep {
		return nil
	}
	return os.RemoveAll(dir)
}

// check reads a history file and prints the checker's report. A violation is an error.
func check(path string) error {
	c := checker.New()
	if err := history.Scan(path, c.Add); err != nil {
		return err
	}
	report := c.Finish()
	fmt.Print(report)
	if len(report.Violations) > 0 {
		return errors.New("the history has violations")
	}
	return nil
}
