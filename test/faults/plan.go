package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ikada-io/ikada/test/faults/internal/nemesis"
	"github.com/ikada-io/ikada/test/internal/workload"
)

// A plan is what the command line asks for.
type plan struct {
	duration time.Duration
	seed     uint64
	brokers  int
	// allFaults asks for every fault that is possible, and faults for those named.
	allFaults bool
	faults    []string
	disks     bool
	settings  map[string]string
	dir       string
	keep      bool
	// recheck is the path of an existing history to check. If it is set, no cluster runs.
	recheck string
}

func parsePlan(args []string, usage io.Writer) (plan, error) {
	p := plan{settings: workload.BrokerSettings()}
	flags := flag.NewFlagSet("faults", flag.ContinueOnError)
	flags.SetOutput(usage)
	flags.DurationVar(&p.duration, "duration", 3*time.Minute, "how long to start new rounds of faults, such as 90s or 2h")
	flags.Uint64Var(&p.seed, "seed", 0, "chooses the kinds of fault; their timing and targets still vary (default random)")
	flags.IntVar(&p.brokers, "brokers", 4, "3, 4 or 5")
	faults := flags.String("faults", "all", "all, none, or some of: "+strings.Join(nemesis.Names(), ","))
	flags.Func("set", "a broker setting as `key=value`; may be repeated", func(setting string) error {
		key, value, ok := strings.Cut(setting, "=")
		if !ok {
			return errors.New("it has no =")
		}
		p.settings[key] = value
		return nil
	})
	flags.BoolVar(&p.disks, "disks", true, "give each broker a disk of its own in memory, if possible")
	flags.StringVar(&p.dir, "dir", "", "where to make the run's directory (default the temporary directory)")
	flags.BoolVar(&p.keep, "keep", false, "keep the history, logs and data of a run that passes, too")
	flags.StringVar(&p.recheck, "check", "", "only check this `file`: a run's history.jsonl, or a simulation's events.jsonl")
	if err := flags.Parse(args); err != nil {
		return p, err
	}
	switch {
	case flags.NArg() > 0:
		return p, fmt.Errorf("%q is not a flag", flags.Arg(0))
	case p.recheck != "" && flags.NFlag() > 1:
		return p, errors.New("no other flag has an effect with -check")
	case p.brokers < 3 || p.brokers > 5:
		return p, fmt.Errorf("-brokers is %d: choose 3, 4 or 5", p.brokers)
	case p.duration <= 0:
		return p, errors.New("-duration must be positive")
	case *faults == "all":
		p.allFaults = true
	case *faults != "none":
		p.faults = strings.Split(*faults, ",")
	}
	for _, name := range p.faults {
		if !slices.Contains(nemesis.Names(), name) {
			return p, fmt.Errorf("there is no fault %q: choose from %s", name, strings.Join(nemesis.Names(), ", "))
		}
	}
	if _, err := os.ReadDir(p.dir); err != nil && p.dir != "" {
		return p, fmt.Errorf("-dir: %w", err)
	}
	if p.seed == 0 {
		p.seed = 1 + rand.Uint64N(1e9)
	}
	return p, nil
}
