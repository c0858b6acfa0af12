package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/ikada-io/ikada/test/sim/internal/overlay"
	"github.com/ikada-io/ikada/test/sim/internal/patterns"
	"github.com/ikada-io/ikada/test/sim/internal/result"
)

// spinLimit ends a run in which a goroutine loops for ever. It is far above a run's second or so, since the
// machine may be busy with other work.
const spinLimit = 15 * time.Minute

const workerPackage = "./test/sim/internal/worker"

// worker is the program that makes one run, in a temporary directory of its own.
type worker struct{ dir string }

func (w worker) path() string { return filepath.Join(w.dir, "worker") }
func (w worker) remove()      { _ = os.RemoveAll(w.dir) }

// buildWorker builds the worker with the deterministic runtime, and with any edits to the broker.
func buildWorker(ctx context.Context, cover bool, edits ...overlay.Edit) (w worker, err error) {
	output, err := exec.CommandContext(ctx, "go", "env", "GOROOT", "GOMOD").Output()
	if err != nil {
		return w, fmt.Errorf("go env: %w", err)
	}
	goroot, gomod, _ := strings.Cut(strings.TrimSpace(string(output)), "\n")
	sources, err := overlay.Runtime(goroot)
	if err != nil {
		return w, err
	}
	if err := sources.Apply(filepath.Dir(gomod), edits...); err != nil {
		return w, err
	}
	if w.dir, err = os.MkdirTemp("", "ikada-sim-"); err != nil {
		return w, err
	}
	index, err := sources.Write(w.dir)
	if err == nil {
		arguments := []string{"build", "-tags", "sim", "-trimpath", "-buildvcs=false", "-ldflags", "-w", "-overlay", index, "-o", w.path()}
		if cover {
			arguments = append(arguments, "-covermode=count", "-coverpkg=./broker/...,./internal/...,./metadata/...,./raftfsm/...,./replication/...,./storage/...,"+workerPackage)
		}
		build := exec.CommandContext(ctx, "go", append(arguments, workerPackage)...)
		build.Dir, build.Stdout, build.Stderr = filepath.Dir(gomod), os.Stdout, os.Stderr
		err = build.Run()
	}
	if err != nil {
		w.remove()
		return w, fmt.Errorf("building the worker: %w", err)
	}
	return w, nil
}

// writeProfile sums up the coverage of all runs so far.
func (w worker) writeProfile(ctx context.Context, path string) error {
	if output, err := exec.CommandContext(ctx, "go", "tool", "covdata", "textfmt", "-i", w.dir, "-o", path).CombinedOutput(); err != nil {
		return fmt.Errorf("go tool covdata: %w: %s", err, output)
	}
	return nil
}

// scenarios returns the names of the scripted scenarios that match a list of patterns.
func (w worker) scenarios(ctx context.Context, list string) ([]string, error) {
	output, err := exec.CommandContext(ctx, w.path(), "-list").Output()
	if err != nil {
		return nil, err
	}
	return patterns.Select(list, strings.Fields(string(output)))
}

// job names one run. Without a scenario, it has random faults, of those that match the pattern.
type job struct {
	scenario, faults string
	seed             uint64
}

func (j job) String() string { return strings.TrimSpace(fmt.Sprintf("%s seed %d", j.scenario, j.seed)) }

// outcome is a finished run.
type outcome struct {
	job
	result.Result
	history []byte
	// dir has the run's files, if it failed.
	dir string
	cpu time.Duration
}

// run makes one run. A worker that crashes or spins is a failed run, not an error.
func (w worker) run(ctx context.Context, j job, dir string) (outcome, error) {
	o := outcome{job: j, dir: filepath.Join(dir, strings.ReplaceAll(j.String(), " ", "-"))}
	limited, cancel := context.WithTimeout(ctx, spinLimit)
	defer cancel()
	command := exec.CommandContext(limited, w.path(), "-seed", fmt.Sprint(j.seed), "-scenario", j.scenario, "-faults", j.faults, "-dir", o.dir)
	command.Env = []string{"GOMAXPROCS=1", "GOGC=off", "TZ=UTC", "GODEBUG=asyncpreemptoff=1", "GOCOVERDIR=" + w.dir}
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGQUIT) } // Go then prints the stacks.
	output, err := command.CombinedOutput()
	if command.ProcessState == nil || ctx.Err() != nil {
		return o, errors.Join(ctx.Err(), err)
	}
	o.cpu = command.ProcessState.UserTime() + command.ProcessState.SystemTime()
	history, line, ended := bytes.Cut(output, []byte("\n"+result.Prefix))
	line, _, _ = bytes.Cut(line, []byte("\n"))
	o.history = history
	switch {
	case command.ProcessState.ExitCode() == 1:
		return o, errors.New(strings.TrimSpace(string(output)))
	case ended:
		return o, json.Unmarshal(line, &o.Result)
	case limited.Err() != nil:
		o.Violation = fmt.Sprintf("the run has not ended after %v of real time", spinLimit)
	default:
		o.Violation = fmt.Sprintf("the run crashed (%v): %s", err, regexp.MustCompile(`(?m)^(panic|fatal error): .*`).Find(output))
	}
	return o, nil
}
