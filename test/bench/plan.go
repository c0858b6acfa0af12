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

	"github.com/ikada-io/ikada/test/bench/internal/workloads"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// A plan is the command line: what to measure and for how long.
type plan struct {
	workloads.Options
	Rounds     int           `json:"rounds"`
	SlowRounds int           `json:"slow_rounds"`
	Warmup     time.Duration `json:"warmup_ns"`

	// Baseline is a git revision of Ikada to measure beside this checkout, or empty.
	Baseline string `json:"baseline,omitempty"`

	Systems  []harness.System                     `json:"systems"`
	Settings map[harness.System]map[string]string `json:"settings"`

	workloads           []workloads.Workload
	jsonPath, chartPath string
	profileDir          string
}

// shortFlags are the defaults under -short.
var shortFlags = []string{"-workloads=batch-16k,batch-1m,latency-half", "-rounds=2", "-duration=1500ms", "-warmup=30s", "-trial-mb=750"}

// defaultSet stands for workloads.Default in -workloads.
const defaultSet = "default"

var allWorkloads = slices.Concat(workloads.Default, workloads.Extra)

func parsePlan(args []string, usage io.Writer) (plan, error) {
	p := plan{Settings: map[harness.System]map[string]string{
		harness.Ikada: {},
		harness.Kafka: workloads.KafkaSettings(),
	}}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(usage)
	short := flags.Bool("short", false, "start from "+strings.Join(shortFlags, " "))
	names := flags.String("workloads", defaultSet, "comma-separated workloads; * matches any text")
	systems := flags.String("systems", "ikada,kafka", "comma-separated systems")
	flags.StringVar(&p.Baseline, "baseline", "", "also measure Ikada as it was at this git `revision`")
	flags.IntVar(&p.Rounds, "rounds", 3, "trials of each traffic workload on each system")
	flags.IntVar(&p.SlowRounds, "slow-rounds", 1, "trials of each other workload on each system")
	flags.DurationVar(&p.Duration, "duration", 3*time.Second, "longest time that a traffic trial produces")
	flags.Int64Var(&p.TrialMB, "trial-mb", 1500, "most megabytes that a traffic trial produces; three times as much is stored")
	flags.DurationVar(&p.Warmup, "warmup", 20*time.Minute, "longest time, over all workloads, spent on warming Kafka's JVMs")
	flags.DurationVar(&p.Hold, "hold", 7*time.Second, "how long settled groups, idle brokers and the time after a fault are watched")
	flags.DurationVar(&p.Saturate, "saturate", 10*time.Minute, "length of the saturation workload")
	flags.IntVar(&p.Rate, "rate", 5000, "records per second in latency-light")
	flags.Float64Var(&p.TopRate, "top-rate", 0, "`MB/s` of which latency-half takes half, instead of the throughput in "+workloads.TopRateWorkload)
	flags.StringVar(&p.Dir, "dir", os.TempDir(), "where the brokers keep their data")
	flags.StringVar(&p.jsonPath, "json", "bin/bench.json", "file for every trial's figures")
	flags.StringVar(&p.chartPath, "chart", "", "measure nothing, and draw the -json report into this SVG `file`")
	flags.StringVar(&p.profileDir, "profile", "", "write CPU, mutex and block profiles of each Ikada broker in each traffic trial into this `directory`")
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
	if min(p.Rounds, p.SlowRounds, p.Rate) < 1 || p.TrialMB < 1 || p.TopRate < 0 || min(p.Duration, p.Hold, p.Saturate) < 10*time.Millisecond {
		return p, errors.New("-rounds, -slow-rounds, -rate and -trial-mb must be at least 1, -top-rate at least 0, and -duration, -hold and -saturate at least 10ms")
	}
	if p.profileDir != "" {
		p.Settings[harness.Ikada]["http.profiling"] = "true"
	}
	err := errors.Join(p.chooseSystems(*systems), p.chooseWorkloads(*names))
	if err == nil && p.Baseline != "" && !slices.Contains(p.Systems, harness.Ikada) {
		err = errors.New("-baseline compares two builds of Ikada, so -systems must include ikada")
	}
	return p, err
}

func printUsage(flags *flag.FlagSet) {
	list := func(heading string, set []workloads.Workload) {
		fmt.Fprintln(flags.Output(), heading)
		for _, w := range set {
			fmt.Fprintf(flags.Output(), "  %-24s %s\n", w.Name, w.About)
		}
	}
	list("Default workloads:", workloads.Default)
	list("\nOther workloads:", workloads.Extra)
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
	chosen := map[string]bool{}
	for pattern := range strings.SplitSeq(list, ",") {
		matching := workloadsMatching(strings.TrimSpace(pattern))
		if len(matching) == 0 {
			return fmt.Errorf("no workload matches %q: -help lists them", pattern)
		}
		for _, w := range matching {
			chosen[w.Name] = true
			if w.Reference.Workload != "" && slices.Contains(p.Systems, harness.Ikada) {
				chosen[w.Reference.Workload] = true
			}
			if w.NeedsTopRate && p.TopRate == 0 {
				chosen[workloads.TopRateWorkload] = true
			}
		}
	}
	p.workloads = slices.DeleteFunc(slices.Clone(allWorkloads), func(w workloads.Workload) bool { return !chosen[w.Name] })
	return nil
}

func workloadsMatching(pattern string) []workloads.Workload {
	if pattern == defaultSet {
		return workloads.Default
	}
	return slices.DeleteFunc(slices.Clone(allWorkloads), func(w workloads.Workload) bool {
		matched, err := path.Match(pattern, w.Name)
		return err != nil || !matched
	})
}

// groups returns the chosen workloads, each by itself or together with its reference.
func (p *plan) groups() (groups [][]workloads.Workload) {
	for i, w := range p.workloads {
		if i > 0 && p.workloads[i-1].Reference.Workload == w.Name {
			groups[len(groups)-1] = append(groups[len(groups)-1], w)
		} else {
			groups = append(groups, []workloads.Workload{w})
		}
	}
	return groups
}

func (p *plan) any(has func(workloads.Workload) bool) bool {
	return slices.ContainsFunc(p.workloads, has)
}

// systemsToFetch includes Kafka when only its tools are needed.
func (p *plan) systemsToFetch() []harness.System {
	if p.any(func(w workloads.Workload) bool { return w.NeedsKafkaTools }) {
		return append(slices.Clone(p.Systems), harness.Kafka)
	}
	return p.Systems
}
