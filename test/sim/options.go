package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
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

// exclusive lists, for a flag, those that would have no effect beside it.
var exclusive = map[string][]string{
	"sim.scenario": {"sim.faults"},
	"sim.mutate":   {"sim.repeat", "sim.failures", "sim.counts", "sim.coverprofile"},
}

func parseOptions(args []string, usage io.Writer) (o options, err error) {
	flags := flag.NewFlagSet("sim", flag.ContinueOnError)
	flags.SetOutput(usage)
	flags.Uint64Var(&o.firstSeed, "sim.seed", 1, "the first seed")
	flags.Uint64Var(&o.seeds, "sim.seeds", 100, "how many seeds to run")
	flags.DurationVar(&o.limit, "sim.for", 0, "start no further seed after this long, such as 90s or 2h")
	flags.StringVar(&o.scenarios, "sim.scenario", "", "play the scripted scenarios that match one of these `patterns`, in place of random faults")
	flags.StringVar(&o.faults, "sim.faults", "", "draw only the random faults that match one of these `patterns`, which are regular expressions with commas between")
	flags.StringVar(&o.mutations, "sim.mutate", "", "take out each safety rule that matches one of these `patterns` in turn, and require some seed to fail")
	flags.Uint64Var(&o.repeatEvery, "sim.repeat", 20, "run one seed in so many twice, and require the same digest (0 for none)")
	flags.IntVar(&o.failures, "sim.failures", 1, "stop after so many runs have failed")
	flags.IntVar(&o.workers, "sim.workers", runtime.GOMAXPROCS(0), "how many runs go on at once")
	flags.BoolVar(&o.logs, "sim.logs", false, "print the whole history of each run")
	flags.BoolVar(&o.counts, "sim.counts", false, "print how many runs reached each fault and each message of the brokers")
	flags.StringVar(&o.profile, "sim.coverprofile", "", "write how often each block of the broker ran to this `file`, for go tool cover")
	flags.StringVar(&o.dir, "sim.dir", "bin/sim", "where failed runs leave their files")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	var given []string
	flags.Visit(func(f *flag.Flag) { given = append(given, f.Name) })
	for _, name := range given {
		if i := slices.IndexFunc(exclusive[name], func(other string) bool { return slices.Contains(given, other) }); i >= 0 {
			return o, fmt.Errorf("-%s has no effect with -%s", exclusive[name][i], name)
		}
	}
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("%q is not a flag", flags.Arg(0))
	case o.seeds < 1:
		return o, errors.New("-sim.seeds must be at least 1")
	case o.workers < 1:
		return o, errors.New("-sim.workers must be at least 1")
	case o.failures < 1:
		return o, errors.New("-sim.failures must be at least 1")
	case o.limit < 0:
		return o, errors.New("-sim.for must not be negative")
	}
	if err := os.MkdirAll(o.dir, 0o700); err != nil {
		return o, fmt.Errorf("-sim.dir: %w", err)
	}
	return o, nil
}
