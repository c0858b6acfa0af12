package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/ikada-io/ikada/test/internal/harness"
)

// trialAllowance ends a trial that hangs, counted beyond the time the plan gives it.
const trialAllowance = 5 * time.Minute

// warmCompilerPercent is the JIT compilers' share of broker CPU below which a JVM counts as warm.
const warmCompilerPercent = 5

// A runner takes each workload through its rounds, one system at a time.
type runner struct {
	plan   plan
	report *report
	// warm clusters stay up, idle, while the other system is measured:
	// warming a new JVM for every trial would take most of the run.
	warm map[harness.System]*harness.Cluster
	// warming is how much of the plan's Warmup is spent.
	warming time.Duration
}

// run goes on after a workload that fails, and returns all failures.
func (r *runner) run(ctx context.Context) error {
	r.warm = map[harness.System]*harness.Cluster{}
	var errs []error
	for _, w := range r.plan.workloads {
		if ctx.Err() != nil {
			break
		}
		if w.freshBrokers > 0 {
			errs = append(errs, r.closeWarm())
		}
		if err := r.runWorkload(ctx, w); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", w.name, err), r.closeWarm())
		}
	}
	return errors.Join(append(errs, r.closeWarm())...)
}

func (r *runner) runWorkload(ctx context.Context, w workload) error {
	systems := slices.DeleteFunc(slices.Clone(r.plan.Systems), func(s harness.System) bool { return w.only != "" && s != w.only })
	rounds := r.plan.SlowRounds
	if !w.slow {
		rounds = r.plan.Rounds
		for _, system := range systems {
			if err := r.warmUp(ctx, w, system); err != nil {
				return fmt.Errorf("warming %s: %w", system, err)
			}
		}
	}
	for round := range rounds {
		for _, system := range systems {
			t := &trial{plan: r.plan}
			if err := r.runTrial(ctx, w, system, t); err != nil {
				return fmt.Errorf("on %s: %w", system, err)
			}
			r.report.add(w, system, t.measurements)
			log.Printf("%s on %s, round %d of %d: %s", w.name, system, round+1, rounds, t.measurements[0])
		}
		slices.Reverse(systems) // neither system always goes first
	}
	return nil
}

// warmUp runs unmeasured trials until the JIT compilers, if there are any, have little left to do.
func (r *runner) warmUp(ctx context.Context, w workload, system harness.System) error {
	if _, err := r.warmCluster(ctx, system); err != nil {
		return err
	}
	for {
		start := time.Now()
		t := &trial{plan: r.plan, unmeasured: true}
		if err := r.runTrial(ctx, w, system, t); err != nil {
			return err
		}
		log.Printf("%s on %s, warming: %s, compilers at %.0f%% of broker CPU", w.name, system, t.measurements[0], t.compilerPercent)
		if t.compilerPercent < warmCompilerPercent {
			return nil
		}
		if r.warming += time.Since(start); r.warming >= r.plan.Warmup {
			r.report.StillCompiling = append(r.report.StillCompiling, w.name)
			return nil
		}
	}
}

func (r *runner) runTrial(ctx context.Context, w workload, system harness.System, t *trial) (err error) {
	if w.freshBrokers > 0 {
		if t.cluster, err = r.startCluster(ctx, system, w.freshBrokers); err != nil {
			return err
		}
		return errors.Join(t.run(ctx, w), t.cluster.Close())
	}
	if t.cluster, err = r.warmCluster(ctx, system); err != nil {
		return err
	}
	return t.run(ctx, w)
}

func (t *trial) run(ctx context.Context, w workload) error {
	limited, cancel := context.WithTimeout(ctx, t.plan.Duration+t.plan.Hold+trialAllowance)
	defer cancel()
	err := w.run(limited, t)
	if err == nil && w.freshBrokers == 0 {
		err = t.deleteTopics(limited)
	}
	if err != nil && ctx.Err() == nil {
		log.Printf("%s failed: %v\n%s", w.name, err, t.cluster.LogTails())
	}
	return err
}

func (r *runner) startCluster(ctx context.Context, system harness.System, brokers int) (*harness.Cluster, error) {
	log.Printf("starting %s", system)
	cluster, err := harness.New(harness.Options{
		System: system, Brokers: brokers, Settings: r.plan.Settings[system], Dir: r.plan.Dir, StockJVM: true,
	})
	if err != nil {
		return nil, err
	}
	if err := cluster.Start(ctx); err != nil {
		return nil, errors.Join(err, cluster.Close())
	}
	return cluster, nil
}

func (r *runner) warmCluster(ctx context.Context, system harness.System) (*harness.Cluster, error) {
	if cluster := r.warm[system]; cluster != nil {
		return cluster, nil
	}
	cluster, err := r.startCluster(ctx, system, 3)
	if err != nil {
		return nil, err
	}
	r.warm[system] = cluster
	return cluster, nil
}

func (r *runner) closeWarm() error {
	var errs []error
	for _, cluster := range r.warm {
		errs = append(errs, cluster.Close())
	}
	clear(r.warm)
	return errors.Join(errs...)
}
