package workloads

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/bench/internal/load"
)

// topicSettings are added to those that every topic has.
type topicSettings map[string]string

func (t *Trial) client(opts ...kgo.Opt) (*kgo.Client, error) {
	if t.login != nil {
		opts = append(opts, kgo.SASL(t.login.AsMechanism()))
	}
	return kgo.NewClient(append(opts, t.Cluster.ClientOptions()...)...)
}

func (t *Trial) admin(opts ...kgo.Opt) (*kadm.Client, error) {
	client, err := t.client(opts...)
	if err != nil {
		return nil, err
	}
	admin := kadm.NewClient(client)
	admin.SetTimeoutMillis(int32(trialTimeout.Milliseconds()))
	return admin, nil
}

// createTopic makes a topic with a replica on every broker, two of which must be in sync.
func (t *Trial) createTopic(ctx context.Context, partitions int, settings topicSettings, opts ...kgo.Opt) (string, error) {
	admin, err := t.admin(opts...)
	if err != nil {
		return "", err
	}
	defer admin.Close()
	topic := "bench-" + rand.Text()[:8]
	replicas := len(t.Cluster.Brokers())
	configs := map[string]*string{"min.insync.replicas": new(fmt.Sprint(min(2, replicas)))}
	for key, value := range settings {
		configs[key] = &value
	}
	if _, err := admin.CreateTopic(ctx, int32(partitions), int16(replicas), configs, topic); err != nil {
		return "", fmt.Errorf("creating a topic of %d partitions: %w", partitions, err)
	}
	t.topics = append(t.topics, topic)
	return topic, nil
}

// openLoad makes a topic and connects a generator to it. Each partition then holds a few records, which any consumers have read.
func (t *Trial) openLoad(ctx context.Context, spec load.Spec, settings topicSettings) (string, *load.Generator, error) {
	topic, err := t.createTopic(ctx, spec.Partitions, settings)
	if err != nil {
		return "", nil, err
	}
	spec.TLS, spec.Login = t.Cluster.ClientTLS, t.login
	generator, err := load.Open(ctx, t.Cluster.Addrs(), topic, spec)
	if err == nil && spec.Consumers > 0 {
		if _, err = generator.Read(ctx); err != nil {
			generator.Close()
		}
	}
	return topic, generator, err
}

// KafkaSettings returns the settings that every Kafka broker gets. It would otherwise keep a deleted topic's files
// for a minute, during which later trials would fill the disk.
func KafkaSettings() map[string]string {
	return map[string]string{"log.segment.delete.delay.ms": "500", "log.initial.task.delay.ms": "500"}
}

// deleteTopics returns once the trial's data has left the disk, so that the next trial pays for none of it.
func (t *Trial) deleteTopics(ctx context.Context) error {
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
	deleted := t.topics
	t.topics = nil
	for {
		left, err := t.segmentFiles(deleted...)
		if err != nil || len(left) == 0 {
			return err
		}
		if err := pause(ctx, 100*time.Millisecond); err != nil {
			return fmt.Errorf("%s is still stored after its topic was deleted: %w", left[0], err)
		}
	}
}

// segmentFiles lists every broker's segments of the topics. Both systems keep
// the topic's name in that of a directory that they are about to delete.
func (t *Trial) segmentFiles(topics ...string) (paths []string, err error) {
	for _, b := range t.Cluster.Brokers() {
		for _, topic := range topics {
			found, err := fs.Glob(os.DirFS(b.DataDir), topic+"-*/*.log*")
			if err != nil {
				return nil, err
			}
			for _, name := range found {
				paths = append(paths, filepath.Join(b.DataDir, name))
			}
		}
	}
	return paths, nil
}

// storedBytes sums a topic's segments on all brokers.
func (t *Trial) storedBytes(topic string) (sum int64, err error) {
	paths, err := t.segmentFiles(topic)
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil { // Retention or compaction may just have removed it.
			sum += info.Size()
		}
	}
	return sum, err
}

// committedRecords adds up the end offsets of a topic's partitions.
func committedRecords(ctx context.Context, client *kadm.Client, topic string) (sum int64, err error) {
	ends, err := client.ListEndOffsets(ctx, topic)
	if err = errors.Join(err, ends.Error()); err != nil {
		return 0, err
	}
	ends.Each(func(end kadm.ListedOffset) { sum += end.Offset })
	return sum, nil
}
