package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"path/filepath"
	"slices"
	"time"

	"github.com/ikada-io/ikada/test/bench/internal/report"
	"github.com/ikada-io/ikada/test/bench/internal/workloads"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// A runner takes each workload through its rounds, one subject at a time.
type runner struct {
	plan     plan
	report   *report.Report
	clusters *clusters
	warming  warmingBudget
}

func newRunner(p plan, results *report.Report) *runner {
	warmedOnKafka := slices.DeleteFunc(slices.Clone(p.workloads), func(w workloads.Workload) bool { return !isWarmed(w) || w.Only == harness.Ikada })
	return &runner{plan: p, report: results, clusters: newClusters(p), warming: newWarmingBudget(p.Warmup, len(warmedOnKafka))}
}

func isWarmed(w workloads.Workload) bool { return !w.Slow && !w.NoCluster }

// run goes on after a workload that fails, and returns all failures.
func (r *runner) run(ctx context.Context) error {
	var errs []error
	for _, group := range r.plan.groups() {
		w := group[0]
		if ctx.Err() != nil {
			break
		}
		if w.FreshBrokers > 0 || kindOf(w) != r.clusters.kind {
			errs, r.clusters.kind = append(errs, r.clusters.closeWarm()), kindOf(w)
		}
		start := time.Now()
		if err := errors.Join(r.runGroup(ctx, group), r.clusters.closeDelayed()); err != nil {
			r.report.Failed = append(r.report.Failed, w.Name)
			errs = append(errs, fmt.Errorf("%s: %w", w.Name, err), r.clusters.closeWarm())
		}
		log.Printf("%s took %v", w.Name, time.Since(start).Round(time.Second))
		if err := r.report.Save(r.plan.jsonPath); err != nil {
			errs = append(errs, err)
			break
		}
	}
	return errors.Join(append(errs, r.clusters.closeWarm())...)
}

func (r *runner) subjects(w workloads.Workload) (subjects []report.Subject) {
	if w.NoCluster {
		return []report.Subject{report.Machine}
	}
	for _, system := range r.plan.Systems {
		if w.Only == "" || w.Only == system {
			subjects = append(subjects, report.Subject(system))
		}
	}
	if r.plan.Baseline != "" && w.SyncDelay == 0 && slices.Contains(subjects, report.Ikada) {
		subjects = append(subjects, report.Baseline)
	}
	if isWarmed(w) && slices.Contains(subjects, report.Kafka) && mayTuneThreads(r.plan.Settings[harness.Kafka]) {
		subjects = append(subjects, report.TunedKafka)
		r.report.KafkaThreads = fmt.Sprintf("default is %s; tuned is %s", defaultThreads, tunedThreads)
	}
	return subjects
}

// runGroup runs workloads that share their rounds.
func (r *runner) runGroup(ctx context.Context, group []workloads.Workload) error {
	type turn struct {
		workload workloads.Workload
		subject  report.Subject
	}
	var turns []turn
	for _, w := range group {
		subjects := r.subjects(w)
		if isWarmed(w) {
			if err := r.warmUp(ctx, w, subjects); err != nil {
				return err
			}
		}
		for _, subject := range subjects {
			turns = append(turns, turn{w, subject})
		}
	}
	rounds := r.plan.Rounds
	if group[0].Slow {
		rounds = r.plan.SlowRounds
	}
	for round := 1; round <= rounds; round++ {
		for _, next := range turns {
			w, subject := next.workload, next.subject
			t, err := r.runTrial(ctx, w, subject, round)
			if err != nil {
				return fmt.Errorf("%s on %s: %w", w.Name, subject, err)
			}
			r.report.Add(w.Name, subject, t.Figures, w.Targets)
			r.report.Refer(w.Name, w.Reference, t.Figures)
			log.Printf("%s on %s, round %d of %d: %s", w.Name, subject, round, rounds, t.Figures[0])
		}
		slices.Reverse(turns) // no system always goes first
	}
	return nil
}

// warmUp runs unmeasured trials: one on each build of Ikada, and on Kafka until it is warm or this workload's time is spent.
func (r *runner) warmUp(ctx context.Context, w workloads.Workload, subjects []report.Subject) error {
	for _, subject := range []report.Subject{report.Ikada, report.Baseline} {
		if !slices.Contains(subjects, subject) {
			continue
		}
		if _, err := r.runTrial(ctx, w, subject, warmingRound); err != nil {
			return fmt.Errorf("warming %s: %w", subject, err)
		}
	}
	if !slices.Contains(subjects, report.Kafka) {
		return nil
	}
	if _, err := r.clusters.warmFor(ctx, report.Kafka, w); err != nil { // starting is not warming
		return err
	}
	start, allowed := time.Now(), r.warming.next()
	defer func() { r.warming.spend(time.Since(start)) }()
	var history []warmingTrial
	for {
		t, err := r.runTrial(ctx, w, report.Kafka, warmingRound)
		if err != nil {
			return fmt.Errorf("warming kafka: %w", err)
		}
		log.Printf("%s on kafka, warming: %s, compilers at %.0f%% of broker CPU", w.Name, t.Figures[0], t.CompilerPercent)
		if history = append(history, warmingTrial{t.Figures[0], t.CompilerPercent}); isWarm(history) {
			return nil
		}
		if time.Since(start) >= allowed {
			r.report.StillWarming = append(r.report.StillWarming, w.Name)
			return nil
		}
	}
}

// warmingRound is the round of an unmeasured trial. The others count from 1.
const warmingRound = 0

func (r *runner) runTrial(ctx context.Context, w workloads.Workload, subject report.Subject, round int) (t *workloads.Trial, err error) {
	t = &workloads.Trial{Options: r.plan.Options, Unmeasured: round == warmingRound}
	if r.plan.profileDir != "" && !t.Unmeasured && (subject == report.Ikada || subject == report.Baseline) {
		t.ProfilePrefix = filepath.Join(r.plan.profileDir, fmt.Sprintf("%s.%s.round-%d", w.Name, subject, round))
	}
	if t.TopRate == 0 {
		t.TopRate = r.topRate()
	}
	switch {
	case w.NoCluster:
		return t, t.Run(ctx, w)
	case w.FreshBrokers > 0:
		if t.Cluster, err = r.clusters.fresh(ctx, subject, w); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, t.Cluster.Close()) }()
	default:
		if t.Cluster, err = r.clusters.warmFor(ctx, subject, w); err != nil {
			return nil, err
		}
	}
	if err = t.Run(ctx, w); err != nil && ctx.Err() == nil {
		log.Printf("%s failed: %v\n%s", w.Name, err, t.Cluster.LogTails())
	}
	return t, err
}

// topRate is the better Kafka's, or Ikada's in a run without Kafka, or 0 before it is measured.
func (r *runner) topRate() float64 {
	row := r.report.Find(workloads.TopRateWorkload, workloads.ThroughputFigure)
	if row == nil {
		return 0
	}
	return row.Subjects[cmp.Or(row.Rival, report.Ikada)].Median
}
