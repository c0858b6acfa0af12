package workloads

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/test/bench/internal/load"
	"github.com/ikada-io/ikada/test/internal/harness"
)

const (
	linkName = "bench"
	// linkedTopics matches the names that createTopic gives.
	linkedTopics = "bench-.*"
	// copyPollInterval is how often a copy's progress is asked for.
	copyPollInterval = 20 * time.Millisecond
)

// linkTrial is a trial whose cluster copies from a second one.
type linkTrial struct {
	*Trial
	source *Trial
	kafka  *kadm.Client
	ikada  *admin.Client
}

// linkWorkload returns a workload that has a new source cluster of that system and size.
func linkWorkload(name, about string, system harness.System, brokers int, run func(context.Context, linkTrial) error) Workload {
	w := ikadaOnly(name, about, func(ctx context.Context, t *Trial) (err error) {
		options := harness.Options{System: system, Brokers: brokers, Dir: t.Dir, StockJVM: true}
		if system == harness.Kafka {
			options.Settings = KafkaSettings()
		}
		source, err := harness.New(options)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, source.Close()) }()
		if err := source.Start(ctx); err != nil {
			return err
		}
		client, err := t.client(append(admin.ClientOptions(), kgo.MetadataMinAge(100*time.Millisecond))...)
		if err != nil {
			return err
		}
		defer client.Close()
		return run(ctx, linkTrial{t, &Trial{Options: t.Options, Cluster: source}, kadm.NewClient(client), admin.NewClient(client)})
	})
	w.NeedsKafkaTools = system == harness.Kafka
	return w
}

func (t linkTrial) createLink(ctx context.Context) error {
	_, err := t.ikada.CreateLink(ctx, admin.LinkRequest{Name: linkName, Source: t.source.Cluster.Addrs(), Topics: new(linkedTopics)})
	return err
}

// awaitLink waits until the link's description satisfies holds.
func (t linkTrial) awaitLink(ctx context.Context, what string, holds func(admin.Link) bool) error {
	for {
		links, err := t.ikada.Links(ctx, admin.LinkQuery{Name: linkName})
		if err == nil && holds(links[0]) {
			return nil
		}
		if cause := pause(ctx, 10*copyPollInterval); cause != nil {
			return fmt.Errorf("waiting until %s, with the link as %+v: %w", what, links, errors.Join(err, cause))
		}
	}
}

// awaitMirrored waits until the link has all that the source's topics hold.
func (t linkTrial) awaitMirrored(ctx context.Context) error {
	return t.awaitLink(ctx, "it has copied everything", func(link admin.Link) bool {
		return len(link.Mirrors) == len(t.source.topics) && link.Lag.Records == 0 && link.Lag.Unknown == 0 &&
			!slices.ContainsFunc(link.Mirrors, func(m admin.MirrorTopic) bool { return m.State != admin.MirrorCopying })
	})
}

const liveLinkFigure = "send to the mirror's consumer"

var linkLive = func() Workload {
	w := linkWorkload("link-live", "latency-light, written to Kafka and read from its mirror", harness.Kafka, 1, measureLiveLink)
	w.Targets = map[string]string{liveLinkFigure + " p99": "≤ 100"}
	w.extraTime = func(o Options) time.Duration { return o.Duration + o.Hold }
	return w
}()

func measureLiveLink(ctx context.Context, t linkTrial) error {
	spec := pacedSpec(t.Rate)
	spec.MirrorAddrs = t.Cluster.Addrs()
	topic, err := t.source.createTopic(ctx, spec.Partitions, nil)
	if err != nil {
		return err
	}
	generator, err := load.Open(ctx, t.source.Cluster.Addrs(), topic, spec)
	if err != nil {
		return err
	}
	defer generator.Close()
	if err := t.createLink(ctx); err != nil {
		return err
	}
	if err := t.awaitMirrored(ctx); err != nil {
		return err
	}
	limit := load.Limit{Duration: t.Duration + t.Hold, Bytes: t.TrialMB * 1e6}
	if _, err := generator.Run(ctx, limit); err != nil {
		return fmt.Errorf("warming: %w", err)
	}
	result, err := generator.Run(ctx, limit)
	if err != nil {
		return err
	}
	t.recordPercentiles(liveLinkFigure, result.Delivered, 99, 99.9, 50)
	t.recordPercentiles("of which Kafka's acknowledgement", result.Acknowledged, 99, 50)
	t.record("records", describing(perSecond), float64(result.Records)/result.Elapsed.Seconds())
	return nil
}
