package workloads

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/bench/internal/load"
)

const starts = 7

// oneRecordSpec writes batches of which only one fits into the smallest segment.
var oneRecordSpec = load.Spec{Prebuilt: true, Partitions: 10, Producers: 1, RecordBytes: 600, BatchBytes: 600, Window: 5}

// remoteStart returns a workload that restarts a broker with a history in a store. That is a directory, which takes
// so many small objects sooner than the S3 server does.
func remoteStart(segments int) Workload {
	about := fmt.Sprintf("one broker with %d remote segments on %d partitions, from launch to ready", segments, oneRecordSpec.Partitions)
	return remoteWorkload(fmt.Sprintf("remote-start-%d", segments), about, 1, func(ctx context.Context, t *remoteTrial) error {
		topic, err := t.fillWithSegments(ctx, segments)
		if err != nil {
			return err
		}
		var ready, read load.Latencies
		for b := t.Cluster.Broker(1); len(ready) < starts; {
			if err := b.Stop(); err != nil {
				return err
			}
			start := time.Now()
			if err := b.Start(ctx); err != nil {
				return err
			}
			ready = append(ready, time.Since(start))
			if err := t.readOldestRecord(ctx, topic); err != nil {
				return err
			}
			read = append(read, time.Since(start))
		}
		slices.Sort(ready)
		slices.Sort(read)
		t.recordPercentiles("launch to ready", ready, 50)
		t.recordPercentiles("launch to the oldest record", read, 50)
		return t.recordResident(residentFigure)
	})
}

func (t *remoteTrial) fillWithSegments(ctx context.Context, segments int) (topic string, err error) {
	store := filepath.Join(t.dir, "store")
	if err := errors.Join(os.Mkdir(store, 0o700), t.startWith(ctx, map[string]string{"cluster.remote.url": "file://" + store})); err != nil {
		return "", err
	}
	topic, generator, err := t.openLoad(ctx, oneRecordSpec, notBackedUp)
	if err != nil {
		return "", err
	}
	defer generator.Close()
	// Each partition has one batch already, and gets one more when it is tiered.
	batches := segments - 2*oneRecordSpec.Partitions
	if _, err := generator.Write(ctx, load.Limit{Duration: trialTimeout, Bytes: int64(batches * oneRecordSpec.RecordBytes)}); err != nil {
		return "", err
	}
	log.Print("written")
	if err := t.offloadAll(ctx, topic, generator, oneRecordSpec.Partitions, topicSettings{"segment.bytes": "1024"}); err != nil {
		return "", err
	}
	log.Print("tiered")
	stored, err := filepath.Glob(filepath.Join(store, "topics", "*", "*", "*.log"))
	if err == nil && len(stored) < segments {
		err = fmt.Errorf("the store has %d segments, and not %d", len(stored), segments)
	}
	return topic, err
}

func (t *remoteTrial) readOldestRecord(ctx context.Context, topic string) error {
	client, err := t.client(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().AtStart()}}))
	if err != nil {
		return err
	}
	defer client.Close()
	fetches := client.PollRecords(ctx, 1)
	if err := fetches.Err(); err != nil {
		return err
	}
	if offset := fetches.Records()[0].Offset; offset != 0 {
		return fmt.Errorf("the oldest record has the offset %d", offset)
	}
	return nil
}
