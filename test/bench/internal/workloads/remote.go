package workloads

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/test/bench/internal/load"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// remoteTrial is a trial whose cluster has an object store.
type remoteTrial struct {
	*Trial
	// dir is the trial's own, and is removed at its end.
	dir   string
	kafka *kadm.Client
	ikada *admin.Client
}

// promptUploads has brokers upload, and delete what they have uploaded, within a trial.
var promptUploads = map[string]string{"cluster.remote.interval.ms": "2000", "log.retention.check.interval.ms": "200"}

// remoteWorkload returns a workload that must start its cluster with startWith.
func remoteWorkload(name, about string, brokers int, run func(context.Context, *remoteTrial) error) Workload {
	w := ikadaOnly(name, about, func(ctx context.Context, t *Trial) (err error) {
		dir, err := os.MkdirTemp(t.Dir, "remote-")
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, t.Cluster.Kill(), os.RemoveAll(dir)) }()
		client, err := t.client(append(admin.ClientOptions(), kgo.MetadataMinAge(10*time.Millisecond))...)
		if err != nil {
			return err
		}
		defer client.Close()
		return run(ctx, &remoteTrial{t, dir, kadm.NewClient(client), admin.NewClient(client)})
	})
	w.FreshBrokers, w.Unstarted, w.Settings = brokers, true, promptUploads
	return w
}

// s3Workload is remoteWorkload with an S3 server.
func s3Workload(name, about string, brokers int, run func(context.Context, *remoteTrial, *harness.S3Server) error) Workload {
	return remoteWorkload(name, about, brokers, func(ctx context.Context, t *remoteTrial) error {
		server, err := harness.StartS3(ctx, t.dir)
		if err != nil {
			return err
		}
		return errors.Join(run(ctx, t, server), server.Close())
	})
}

// startWith starts the brokers with the settings of a store, and waits until they write to it.
func (t *remoteTrial) startWith(ctx context.Context, store map[string]string) error {
	key := filepath.Join(t.dir, "key")
	for _, b := range t.Cluster.Brokers() {
		maps.Copy(b.Settings, store)
		b.Settings["cluster.remote.key.file"] = key
	}
	if err := errors.Join(secret.Ensure(key), t.Cluster.Start(ctx)); err != nil {
		return err
	}
	return load.Retry(ctx, func() error { return t.backUp(ctx) })
}

func (t *remoteTrial) backUp(ctx context.Context) error {
	_, err := t.ikada.BackUpNow(ctx)
	return err
}

// notBackedUp keeps a topic out of the store.
var notBackedUp = topicSettings{"remote.backup.enable": "false"}

// tier has all but the newest segment of each of a topic's partitions leave the brokers.
func (t *remoteTrial) tier(ctx context.Context, topic string) error {
	return t.alter(ctx, topic, topicSettings{"remote.backup.enable": "true", "remote.storage.enable": "true", "local.retention.bytes": "1"})
}

func (t *remoteTrial) alter(ctx context.Context, topic string, settings topicSettings) error {
	var changes []kadm.AlterConfig
	for key, value := range settings {
		changes = append(changes, kadm.AlterConfig{Name: key, Value: &value})
	}
	results, err := t.kafka.AlterTopicConfigs(ctx, changes, topic)
	if err != nil {
		return err
	}
	return results[0].Err
}

// awaitOffloaded waits until the store has everything, and each replica of a tiered topic has only one segment.
func (t *remoteTrial) awaitOffloaded(ctx context.Context, topic string, partitions int) error {
	if err := t.backUp(ctx); err != nil {
		return err
	}
	for {
		segments, err := t.segmentFiles(topic)
		if err != nil || len(segments) <= partitions*len(t.Cluster.Brokers()) {
			return err
		}
		if err := pause(ctx, 100*time.Millisecond); err != nil {
			return fmt.Errorf("the brokers still have %d segments: %w", len(segments), err)
		}
	}
}
