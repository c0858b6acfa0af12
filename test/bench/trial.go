package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/bench/internal/load"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// leftoverBytes is more than the metadata and the internal topics of a cluster without topics take.
const leftoverBytes = 64 << 20

// A trial is one run of one workload on one cluster.
type trial struct {
	plan    plan
	cluster *harness.Cluster
	// unmeasured trials only warm the brokers.
	unmeasured bool

	topics       []string
	measurements []measurement
	// compilerPercent is the share of the brokers' CPU time that JIT compilers took during the traffic.
	compilerPercent float64
}

func (t *trial) admin(opts ...kgo.Opt) (*kadm.Client, error) {
	return kadm.NewOptClient(append(opts, kgo.SeedBrokers(t.cluster.Addrs()...))...)
}

// createTopic makes a topic with a replica on every broker, two of which must be in sync.
func (t *trial) createTopic(ctx context.Context, partitions int) (string, error) {
	admin, err := t.admin()
	if err != nil {
		return "", err
	}
	defer admin.Close()
	topic := "bench-" + rand.Text()[:8]
	replicas := len(t.cluster.Brokers())
	configs := map[string]*string{"min.insync.replicas": new(fmt.Sprint(min(2, replicas)))}
	if _, err := admin.CreateTopic(ctx, int32(partitions), int16(replicas), configs, topic); err != nil {
		return "", fmt.Errorf("creating a topic of %d partitions: %w", partitions, err)
	}
	t.topics = append(t.topics, topic)
	return topic, nil
}

// openLoad makes a topic and connects a generator to it. Each partition then holds a few records.
func (t *trial) openLoad(ctx context.Context, spec load.Spec) (string, *load.Generator, error) {
	topic, err := t.createTopic(ctx, spec.Partitions)
	if err != nil {
		return "", nil, err
	}
	generator, err := load.Open(ctx, t.cluster.Addrs(), topic, spec)
	return topic, generator, err
}

// deleteTopics returns once the trial's data has left the disk, so that the next trial pays for none of it.
func (t *trial) deleteTopics(ctx context.Context) error {
	admin, err := t.admin()
	if err != nil {
		return err
	}
	defer admin.Close()
	for _, topic := range t.topics {
		if _, err := admin.DeleteTopic(ctx, topic); err != nil {
			return fmt.Errorf("deleting %s: %w", topic, err)
		}
	}
	for {
		stored, err := segmentBytes(t.cluster)
		if err != nil || stored < leftoverBytes {
			return err
		}
		if err := pause(ctx, 100*time.Millisecond); err != nil {
			return fmt.Errorf("%d bytes of deleted topics are still stored: %w", stored, err)
		}
	}
}

func segmentBytes(cluster *harness.Cluster) (int64, error) {
	var total int64
	addSegment := func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && strings.Contains(entry.Name(), ".log") {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				total += info.Size()
			}
		}
		if errors.Is(err, fs.ErrNotExist) { // the brokers are deleting meanwhile
			return nil
		}
		return err
	}
	for _, b := range cluster.Brokers() {
		if err := filepath.WalkDir(b.DataDir, addSegment); err != nil {
			return 0, err
		}
	}
	return total, nil
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
