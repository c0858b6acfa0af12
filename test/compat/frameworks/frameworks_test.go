//go:build compat

// Package frameworks_test runs what is built on transactions: Kafka Streams, Kafka Connect, and a
// consume-transform-produce loop in librdkafka.
package frameworks_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/compat/internal/testbed"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// startBed starts a cluster in which every broker still coordinates, but from few partitions.
func startBed(t *testing.T) *testbed.Bed {
	return testbed.Start(t, map[string]string{
		"group.initial.rebalance.delay.ms": "0", "default.replication.factor": "3",
		"offsets.topic.num.partitions": "3", "transaction.state.log.num.partitions": "3",
		"group.streams.session.timeout.ms": "20000", "group.streams.min.session.timeout.ms": "20000",
		"group.streams.heartbeat.interval.ms": "500", "group.streams.min.heartbeat.interval.ms": "500",
	})
}

// newTopic creates a topic of three replicas.
func newTopic(t *testing.T, bed *testbed.Bed, name string, partitions int32) string {
	_, err := bed.Admin.CreateTopic(t.Context(), partitions, 3, nil, name)
	require.NoError(t, err)
	return name
}

// startJava runs a JVM, whose output a failed test shows. The returned function signals it and waits for it.
func startJava(t *testing.T, args []string) (end func(syscall.Signal)) {
	log, err := os.Create(filepath.Join(t.TempDir(), "output"))
	require.NoError(t, err)
	command := harness.Command(t.Context(), "java", args...)
	command.Stdout, command.Stderr = log, log
	require.NoError(t, command.Start())
	wait := sync.OnceValue(func() error { return errors.Join(command.Wait(), log.Close()) })
	t.Cleanup(func() {
		if exit := wait(); t.Failed() {
			output, err := os.ReadFile(log.Name())
			require.NoError(t, err)
			t.Logf("java (%v) printed:\n%s", exit, output[max(0, len(output)-16<<10):])
		}
	})
	return func(signal syscall.Signal) {
		require.NoError(t, command.Process.Signal(signal))
		_ = wait() // a JVM that a signal ends never exits with 0
	}
}

// reader collects a topic's records from its start.
type reader struct {
	t       *testing.T
	client  *kgo.Client
	records []*kgo.Record
}

func newReader(t *testing.T, bed *testbed.Bed, topic string, isolation kgo.IsolationLevel) *reader {
	return &reader{t: t, client: bed.Client(t, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(isolation))}
}

// await reads until it has at least count records.
func (r *reader) await(count int) *reader {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), testbed.Timeout)
	defer cancel()
	for len(r.records) < count {
		fetches := r.client.PollFetches(ctx)
		require.NoError(r.t, fetches.Err(), "after %d of %d records", len(r.records), count)
		r.records = append(r.records, fetches.Records()...)
	}
	return r
}

func (r *reader) values() (values []string) {
	for _, record := range r.records {
		values = append(values, string(record.Value))
	}
	return values
}
