package workloads

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/test/bench/internal/load"
)

// keptBesideFigure is the throughput beside the other clients, as a share of the mean of that before and after them.
const keptBesideFigure = "throughput kept"

var benchLogin = plain.Auth{User: "bench", Pass: "password of bench"}

var misbehavingClients = func() Workload {
	w := ikadaOnly("misbehaving-clients",
		"batch-16k with SASL, while 500 clients guess passwords, reconnect, idle, loop on metadata and send highly compressed batches", measureMisbehaving)
	w.Settings = map[string]string{
		"listener.security.protocol.map": "PLAINTEXT:SASL_PLAINTEXT", "sasl.enabled.mechanisms": "PLAIN", "cluster.admin.user": benchLogin.User,
	}
	w.Unstarted = true
	w.Targets = map[string]string{keptBesideFigure: "≥ 75"}
	return w
}()

// startWithLogin starts the brokers with benchLogin as their first user, and the cluster secret that logins need.
func (t *Trial) startWithLogin(ctx context.Context) error {
	for setting, content := range map[string]string{"cluster.admin.password.file": benchLogin.Pass, "cluster.secret.file": secret.New()} {
		for _, b := range t.Cluster.Brokers() {
			b.Settings[setting] = filepath.Join(filepath.Dir(b.DataDir), setting)
			if err := os.WriteFile(b.Settings[setting], []byte(content), 0o600); err != nil {
				return err
			}
		}
	}
	t.login = &benchLogin
	return t.Cluster.Start(ctx)
}

func measureMisbehaving(ctx context.Context, t *Trial) error {
	if err := t.startWithLogin(ctx); err != nil {
		return err
	}
	_, good, err := t.openLoad(ctx, smallBatchSpec, nil)
	if err != nil {
		return err
	}
	defer good.Close()
	// The others write to a topic of their own, because the good client's consumers check every batch.
	otherSpec := smallBatchSpec
	otherSpec.Partitions, otherSpec.Producers, otherSpec.Consumers = 1, 1, 0
	_, other, err := t.openLoad(ctx, otherSpec, nil)
	if err != nil {
		return err
	}
	defer other.Close()
	misbehaviors, err := other.Misbehaviors()
	if err != nil {
		return err
	}
	return t.compareBeside(ctx, good, func(measure func() error) error {
		return other.Misbehave(ctx, misbehaviors, 500, t.Hold*3/4, func() error {
			if err := measure(); err != nil {
				return err
			}
			return t.recordMisbehaviors(ctx, other, misbehaviors)
		})
	})
}

// recordMisbehaviors records what the misbehaving clients achieve and cost, and how long a login takes beside them.
func (t *Trial) recordMisbehaviors(ctx context.Context, other *load.Generator, misbehaviors []*load.Misbehavior) error {
	began := time.Now()
	spent, err := t.meter(func() error {
		took, err := other.TimeLogin(ctx)
		if t.recordTime("a new connection's login", took); err != nil {
			return err
		}
		return pause(ctx, t.Duration/2-took)
	})
	if err != nil {
		return err
	}
	elapsed := time.Since(began).Seconds()
	t.record("broker CPU with only them", percentOfCore, 100*spent.brokers.Seconds()/elapsed)
	t.record("their own CPU", describing(percentOfCore), 100*spent.generator.Seconds()/elapsed)
	for _, misbehavior := range misbehaviors {
		if misbehavior.Done.Load() == 0 {
			return fmt.Errorf("there were no %s, so the trial shows nothing; raise -hold", misbehavior.Name)
		}
		t.record(misbehavior.Name, describing(events), float64(misbehavior.Done.Load()))
	}
	return nil
}

// compareBeside measures a load alone, beside other clients that have had the hold to settle, and alone again,
// which evens out a drift in the machine's speed. withOthers runs those clients for as long as measure does.
func (t *Trial) compareBeside(ctx context.Context, generator *load.Generator, withOthers func(measure func() error) error) error {
	limit := load.Limit{Duration: t.Duration, Bytes: t.TrialMB * 1e6 / 2}
	var before, beside, after float64
	run := func(rate *float64, settle time.Duration) error {
		if err := pause(ctx, settle); err != nil {
			return err
		}
		if err := t.prepareMemory(limit.Bytes); err != nil {
			return err
		}
		result, err := generator.Run(ctx, limit)
		*rate = megabytesPerSecondOf(result)
		return err
	}
	if err := run(&before, 0); err != nil {
		return err
	}
	if err := t.recordResident(residentFigure + " before"); err != nil {
		return err
	}
	if err := withOthers(func() error { return run(&beside, t.Hold) }); err != nil {
		return err
	}
	if err := run(&after, min(t.Hold, 2*time.Second)); err != nil {
		return err
	}
	others := t.Figures
	t.Figures = nil
	t.record(keptBesideFigure, percent, 100*beside/((before+after)/2))
	t.record("throughput before", megabytesPerSecond, before)
	t.record("throughput beside them", megabytesPerSecond, beside)
	t.record("throughput after", megabytesPerSecond, after)
	t.Figures = append(t.Figures, others...)
	return t.recordPeak()
}
