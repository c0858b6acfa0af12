package main

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ikada-io/ikada/test/sim/internal/result"
)

// tailLines is how much of a failed run's history is printed unasked.
const tailLines = 40

// print shows a failure, and with -sim.logs any run.
func (r outcome) print(o options) {
	if lines := bytes.Split(r.history, []byte("\n")); o.logs {
		fmt.Printf("%s\n%s: digest %s\n", r.history, r.job, r.Digest)
	} else if r.Violation != "" && o.failures == 1 {
		fmt.Printf("%s\n", bytes.Join(lines[max(0, len(lines)-tailLines):], []byte("\n")))
	}
	if r.Violation != "" {
		fmt.Printf("FAILED %s: %s\n", r.job, r.Violation)
		r.printHowToRepeat("")
	}
}

// printHowToRepeat names a failed run's files, and the command that runs it again with some more flags.
func (r outcome) printHowToRepeat(flags string) {
	if r.scenario != "" {
		flags += " -sim.scenario ^" + r.scenario
	} else if r.faults != "" {
		flags += " -sim.faults '" + r.faults + "'"
	}
	fmt.Printf("    files: %s\n    repeat: make simulate ARGS=\"-sim.seed %d -sim.seeds 1%s\"\n", r.dir, r.seed, flags)
}

// totals sums up the runs of one command.
type totals struct {
	began                  time.Time
	runs, failed, repeated int
	simulated, cpu         time.Duration
	// counts holds how often each thing happened, and reached in how many runs.
	counts, reached map[string]int
}

func newTotals() *totals {
	return &totals{began: time.Now(), counts: map[string]int{}, reached: map[string]int{}}
}

func (t *totals) add(r outcome, repeated bool) {
	t.runs++
	t.simulated, t.cpu = t.simulated+r.Simulated, t.cpu+r.cpu
	if r.Violation != "" {
		t.failed++
	} else if repeated {
		t.repeated++
	}
	for name, count := range r.Counts {
		t.counts[name] += count
		t.reached[name] += min(count, 1)
	}
}

func (t *totals) print(o options) {
	if o.counts {
		fmt.Printf("%8s %10s\n", "runs", "times")
		for _, name := range slices.Sorted(maps.Keys(t.counts)) {
			fmt.Printf("%8d %10d  %s\n", t.reached[name], t.counts[name], name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.reached)) {
		if strings.HasPrefix(name, result.Excused) {
			fmt.Printf("%d runs %s\n", t.reached[name], name)
		}
	}
	fmt.Printf("%d runs, %d failed, %d run twice with the same result; %.2f simulated hours in %v, with %v of processor time\n",
		t.runs, t.failed, t.repeated, t.simulated.Hours(), time.Since(t.began).Round(time.Second), t.cpu.Round(100*time.Millisecond))
}
