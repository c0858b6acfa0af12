package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"time"

	"github.com/ikada-io/ikada/test/bench/internal/report"
	"github.com/ikada-io/ikada/test/bench/internal/workloads"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// clusters starts the clusters that trials run on.
type clusters struct {
	plan plan
	// warm holds the clusters that stay up, idle, while the other system is measured. Warming a new JVM for
	// every trial would take most of the run.
	warm    map[build]*harness.Cluster
	threads threads // of the warm Kafka
	kind    kind    // of the warm clusters
}

// A kind is how the brokers of a warm cluster are connected.
type kind struct{ tls, namespaces bool }

func kindOf(w workloads.Workload) kind { return kind{w.TLS, w.Namespaces} }

// promptMaintenance has both systems look for work each second, so that retention and compaction run within a trial.
var promptMaintenance = map[string]string{"log.retention.check.interval.ms": "1000", "log.cleaner.backoff.ms": "1000"}

// A build is the program that a warm cluster runs.
type build struct {
	subject   report.Subject
	syncDelay time.Duration
}

func newClusters(p plan) *clusters {
	return &clusters{plan: p, warm: map[build]*harness.Cluster{}, threads: defaultThreads}
}

// fresh returns a new cluster of the kind that the workload asks for. The caller closes it.
func (c *clusters) fresh(ctx context.Context, subject report.Subject, w workloads.Workload) (*harness.Cluster, error) {
	log.Printf("starting %s", subject)
	system, binary := harness.System(subject), ""
	if subject == report.Baseline {
		built, err := harness.BinaryAt(c.plan.Baseline)
		if err != nil {
			return nil, fmt.Errorf("-baseline: %w", err)
		}
		system, binary = harness.Ikada, built
	}
	if w.SyncDelay > 0 {
		var err error
		if binary, err = harness.SlowSyncBinary(w.SyncDelay); err != nil {
			return nil, err
		}
	}
	settings := map[string]string{}
	maps.Copy(settings, w.Settings)
	maps.Copy(settings, c.plan.Settings[system])
	cluster, err := harness.New(harness.Options{
		System: system, Binary: binary, Brokers: w.FreshBrokers, Settings: settings, Dir: c.plan.Dir, StockJVM: true,
		Namespaces: w.Namespaces, LargePackets: true, TLS: w.TLS,
	})
	if err != nil || w.Unstarted {
		return cluster, err
	}
	if err := cluster.Start(ctx); err != nil {
		return nil, errors.Join(err, cluster.Close())
	}
	return cluster, nil
}

// warmFor returns the subject's warm cluster. The default and the tuned Kafka are one cluster, whose thread
// counts are changed between trials.
func (c *clusters) warmFor(ctx context.Context, subject report.Subject, w workloads.Workload) (*harness.Cluster, error) {
	key, wanted := build{subject, w.SyncDelay}, defaultThreads
	if subject == report.TunedKafka {
		key.subject, wanted = report.Kafka, tunedThreads
	}
	if c.warm[key] == nil {
		cluster, err := c.fresh(ctx, key.subject, workloads.Workload{
			FreshBrokers: 3, Settings: promptMaintenance, TLS: c.kind.tls, Namespaces: c.kind.namespaces, SyncDelay: w.SyncDelay,
		})
		if err != nil {
			return nil, err
		}
		c.warm[key] = cluster
	}
	for key.subject == report.Kafka && c.threads != wanted {
		c.threads = c.threads.towards(wanted)
		if err := c.threads.apply(ctx, c.warm[key]); err != nil {
			return nil, fmt.Errorf("setting %s: %w", c.threads, err)
		}
	}
	return c.warm[key], nil
}

// closeDelayed closes the clusters whose syncs are delayed, which no later workload needs.
func (c *clusters) closeDelayed() error {
	var errs []error
	for key, cluster := range c.warm {
		if key.syncDelay > 0 {
			errs = append(errs, cluster.Close())
			delete(c.warm, key)
		}
	}
	return errors.Join(errs...)
}

func (c *clusters) closeWarm() error {
	var errs []error
	for _, cluster := range c.warm {
		errs = append(errs, cluster.Close())
	}
	clear(c.warm)
	c.threads = defaultThreads
	return errors.Join(errs...)
}
