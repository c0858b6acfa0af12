package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/ikada-io/ikada/test/internal/harness"
)

// A plan is the command line: what to measure and for how long.
type plan struct {
	Rounds     int           `json:"rounds"`
	SlowRounds int           `json:"slow_rounds"`
	Duration   time.Duration `json:"duration_ns"`
	Warmup     time.Duration `json:"warmup_ns"`
	Hold       time.Duration `json:"hold_ns"`
	TrialMB    int64         `json:"trial_mb"`
	Rate       int           `json:"rate"`
	Dir        string        `json:"-"`
	JSONPath   string        `json:"-"`

	Systems  []harness.System                     `json:"systems"`
	Settings map[harness.System]map[string]string `json:"settings"`

	workloads []workload
}

// shortFlags are the defaults under -short.
var shortFlags = []string{"-workloads=batch-*,latency", "-rounds=2", "-duration=2s", "-warmup=45s", "-trial-mb=1000"}

func parsePlan(args []string, usage io.Writer) (plan, error) {
	p := plan{Settings: map[harness.System]map[string]string{
		harness.Ikada: {},
		// Kafka keeps a deleted topic's files for a minute, during which later trials would fill the disk.
		harness.Kafka: {"log.segment.delete.delay.ms": "500", "log.initial.task.delay.ms": "500"},
	}}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(usage)
	short := flags.Bool("short", false, "start from "+strings.Join(shortFlags, " "))
	names := flags.String("workloads", "*", "comma-separated workloads; * matches any text")
	systems := flags.String("systems", "ikada,kafka", "comma-separated systems")
	flags.IntVar(&p.Rounds, "rounds", 3, "trials of each traffic workload on each system")
	flags.IntVar(&p.SlowRounds, "slow-rounds", 1, "trials of each other workload on each system")
	flags.DurationVar(&p.Duration, "duration", 3*time.Second, "longest time that a traffic trial produces")
	flags.Int64Var(&p.TrialMB, "trial-mb", 1500, "most megabytes that a traffic trial produces; three times as much is stored")
	flags.DurationVar(&p.Warmup, "warmup", 2*time.Minute, "longest time, over all workloads, spent on warming Kafka's JVMs")
	flags.DurationVar(&p.Hold, "hold", 7*time.Second, "how long settled groups are watched")
	flags.IntVar(&p.Rate, "rate", 5000, "records per second in the latency workload")
	flags.StringVar(&p.Dir, "dir", os.TempDir(), "where the brokers keep their data")
	flags.StringVar(&p.JSONPath, "json", "bin/bench.json", "file for every trial's figures")
	for system, settings := range p.Settings {
		flags.Func(string(system), fmt.Sprintf("a `key=value` setting for %s brokers; may be repeated", system), func(pair string) error {
			key, value, ok := strings.Cut(pair, "=")
			if !ok {
				return errors.New("want key=value")
			}
			settings[key] = value
			return nil
		})
	}
	flags.Usage = func() { printUsage(flags) }

	if err := flags.Parse(args); err != nil {
		return p, err
	}
	if *short { // the user's own flags still win
		if err := flags.Parse(slices.Concat(shortFlags, args)); err != nil {
			return p, err
		}
	}
	if flags.NArg() > 0 {
		return p, fmt.Errorf("unexpected argument %q: choose workloads with -workloads", flags.Arg(0))
	}
	if min(p.Rounds, p.SlowRounds, p.Rate) < 1 || p.TrialMB < 1 || min(p.Duration, p.Hold) < 10*time.Millisecond {
		return p, errors.New("-rounds, -slow-rounds, -rate and -trial-mb must be at least 1, and -duration and -hold at least 10ms")
	}
	err := errors.Join(p.chooseSystems(*systems), p.chooseWorkloads(*names))
	return p, err
}

func printUsage(flags *flag.FlagSet) {
	fmt.Fprintln(flags.Output(), "Workloads:")
	for _, w := range workloads {
		fmt.Fprintf(flags.Output(), "  %-24s %s\n", w.name, w.about)
	}
	fmt.Fprintln(flags.Output(), "\nFlags:")
	flags.PrintDefaults()
}

func (p *plan) chooseSystems(list string) error {
	for name := range strings.SplitSeq(list, ",") {
		system := harness.System(strings.ToLower(strings.TrimSpace(name)))
		if _, known := p.Settings[system]; !known {
			return fmt.Errorf("unknown system %q: choose ikada or kafka", name)
		}
		p.Systems = append(p.Systems, system)
	}
	slices.Sort(p.Systems)
	p.Systems = slices.Compact(p.Systems)
	return nil
}

func (p *plan) chooseWorkloads(list string) error {
	patterns := strings.Split(list, ",")
	for _, pattern := range patterns {
		if !slices.ContainsFunc(workloads, func(w workload) bool { return w.matches(pattern) }) {
			return fmt.Errorf("no workload matches %q: -help lists them", pattern)
		}
	}
	for _, w := range workloads {
		if slices.ContainsFunc(patterns, w.matches) {
			p.workloads = append(p.workloads, w)
		}
	}
	return nil
}

func (w workload) matches(pattern string) bool {
	matched, err := path.Match(strings.TrimSpace(pattern), w.name)
	return err == nil && matched
}
