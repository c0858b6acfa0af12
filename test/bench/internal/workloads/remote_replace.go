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
	// tieredSegmentBytes is a usual size for a tiered topic, whose newest segment stays on the brokers.
	tieredSegmentBytes = 128 << 20
)

// remoteReplace returns a workload that gives a broker an empty disk, before and after its topic is tiered.
func remoteReplace(gigabytes int64, target string) Workload {
	about := fmt.Sprintf("a broker with %d GB on 12 partitions gets an empty disk, without tiering and with it", gigabytes)
	w := s3Workload(fmt.Sprintf("remote-replace-%dgb", gigabytes), about, 3, func(ctx context.Context, t *remoteTrial, server *harness.S3Server) error {
		if err := t.startWith(ctx, server.Settings("bench")); err != nil {
			return err
		}
		return t.measureReplacements(ctx, gigabytes*1e9)
	})
	if target != "" {
		w.Targets = map[string]string{replacementFigure: target}
	}
	w.extraTime = func(Options) time.Duration { return time.Duration(gigabytes) * time.Minute }
	return w
}

func (t *remoteTrial) measureReplacements(ctx context.Context, bytes int64) error {
	topic, generator, err := t.openLoad(ctx, fillSpec, topicSettings{"remote.backup.enable": "false", "segment.bytes": fmt.Sprint(tieredSegmentBytes)})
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
	return nil
}

// replaceBroker returns the time from the launch of a broker with an empty disk until it is in every ISR.
func (t *remoteTrial) replaceBroker(ctx context.Context, topic string) (time.Duration, error) {
	b := t.Cluster.Broker(3)
	if err := errors.Join(b.Stop(), t.awaitInSync(ctx, topic, b.ID, false), b.Wipe()); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := b.Start(ctx); err != nil {
		return 0, err
	}
	log.Printf("ready after %v", time.Since(start))
	err := t.awaitInSync(ctx, topic, b.ID, true)
	return time.Since(start), err
}

// awaitInSync waits until a broker is in the ISR of all of a topic's partitions, or of none.
func (t *remoteTrial) awaitInSync(ctx context.Context, topic string, broker int32, inSync bool) error {
	for {
		topics, err := t.kafka.ListTopics(ctx, topic)
		matching := 0
		for _, partition := range topics[topic].Partitions {
			if slices.Contains(partition.ISR, broker) == inSync {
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
