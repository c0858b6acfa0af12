package workloads

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/ikada-io/ikada/test/bench/internal/load"
	"github.com/ikada-io/ikada/test/bench/internal/report"
	"github.com/ikada-io/ikada/test/internal/harness"
)

const (
	replacementFigure = "without tiering ÷ with"
	// replaced is the ID of the broker that loses its disk.
	replaced = 3
	// tieredSegmentBytes is a usual size for a tiered topic, whose newest segment stays on the brokers.
	tieredSegmentBytes = 128 << 20
)

var remoteReplace = func() Workload {
	const about = "a broker with 10 GB on 12 partitions gets an empty disk, without tiering and with it"
	w := s3Workload("remote-replace-10gb", about, 3, func(ctx context.Context, t *remoteTrial, server *harness.S3Server) error {
		if err := t.startWith(ctx, server.Settings("bench")); err != nil {
			return err
		}
		return t.measureReplacements(ctx, 10e9)
	})
	w.Targets = map[string]string{replacementFigure: "≥ 10"}
	w.extraTime = func(Options) time.Duration { return 10 * time.Minute }
	return w
}()

func (t *remoteTrial) measureReplacements(ctx context.Context, bytes int64) error {
	topic, err := t.createTopic(ctx, fillSpec.Partitions, topicSettings{"remote.backup.enable": "false", "segment.bytes": fmt.Sprint(tieredSegmentBytes)})
	if err != nil {
		return err
	}
	// The broker is down during the writes, since it is about to lose them anyway.
	if err := errors.Join(t.Cluster.Broker(replaced).Stop(), t.awaitReplacedInISR(ctx, topic, false)); err != nil {
		return err
	}
	generator, err := load.Open(ctx, t.Cluster.Addrs()[:replaced-1], topic, fillSpec)
	if err != nil {
		return err
	}
	written, err := generator.Write(ctx, load.Limit{Duration: trialTimeout, Bytes: bytes})
	if generator.Close(); err != nil {
		return err
	}
	log.Printf("written in %v", written.Elapsed)
	whole, err := t.replaceBroker(ctx, topic)
	if err != nil {
		return err
	}
	log.Printf("replaced without tiering in %v", whole)
	if err := errors.Join(t.tier(ctx, topic), t.awaitOffloaded(ctx, topic, fillSpec.Partitions)); err != nil {
		return err
	}
	log.Print("tiered")
	tiered, err := t.replaceBroker(ctx, topic)
	if err != nil {
		return err
	}
	t.record(replacementFigure, report.Unit{Symbol: ratio.Symbol, Better: report.Higher}, whole.Seconds()/tiered.Seconds())
	t.recordTime("without tiering", whole)
	t.recordTime("with tiering", tiered)
	return t.recordLocalBytes(topic)
}

func (t *remoteTrial) recordLocalBytes(topic string) error {
	bytes, err := t.storedBytes(topic)
	t.record("left on each broker", describing(mebibytes), float64(bytes>>20)/float64(len(t.Cluster.Brokers())))
	return err
}

// replaceBroker returns the time from the launch of a broker with an empty disk until it is in every ISR.
func (t *remoteTrial) replaceBroker(ctx context.Context, topic string) (time.Duration, error) {
	b := t.Cluster.Broker(replaced)
	if err := errors.Join(b.Stop(), t.awaitReplacedInISR(ctx, topic, false), b.Wipe()); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := b.Start(ctx); err != nil {
		return 0, err
	}
	err := t.awaitReplacedInISR(ctx, topic, true)
	return time.Since(start), err
}

// awaitReplacedInISR waits until the replaced broker is in the ISR of all of a topic's partitions, or of none.
func (t *remoteTrial) awaitReplacedInISR(ctx context.Context, topic string, inSync bool) error {
	for {
		topics, err := t.kafka.ListTopics(ctx, topic)
		matching := 0
		for _, partition := range topics[topic].Partitions {
			if slices.Contains(partition.ISR, replaced) == inSync {
				matching++
			}
		}
		if matching == fillSpec.Partitions {
			return nil
		}
		if cause := pause(ctx, copyPollInterval); cause != nil {
			return fmt.Errorf("waiting for the ISRs, of which %d are as expected: %w", matching, errors.Join(err, cause))
		}
	}
}
