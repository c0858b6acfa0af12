package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/test/faults/internal/nemesis"
	"github.com/ikada-io/ikada/test/internal/harness"
	"github.com/ikada-io/ikada/test/internal/history"
	"github.com/ikada-io/ikada/test/internal/segments"
	"github.com/ikada-io/ikada/test/internal/workload"
)

// A trial is one cluster, from its start to the reading of its files.
type trial struct {
	cluster *harness.Cluster
	history *history.Writer
	disks   nemesis.Disks
	faults  []string
	// notes say which faults this run cannot have.
	notes []string
}

// run runs the cluster, the clients and the faults, and records them in the history. It returns an error only
// if the test itself could not run. Failures of the cluster go into the history. The notes say which faults
// were impossible.
func run(ctx context.Context, p plan, dir string, h *history.Writer) (notes []string, err error) {
	// Off loopback a real cluster has a secret, and with it TLS between its brokers.
	if p.settings["cluster.insecure"] == "" {
		p.settings["cluster.secret.file"] = filepath.Join(dir, "cluster.secret")
		if err := os.WriteFile(p.settings["cluster.secret.file"], []byte(secret.New()), 0o600); err != nil {
			return nil, err
		}
	}
	cluster, err := harness.New(harness.Options{Brokers: p.brokers, Settings: p.settings, Dir: dir, Namespaces: true})
	if err != nil {
		return nil, err
	}
	t := &trial{cluster: cluster, history: h}
	if err := t.prepare(p); err != nil {
		return nil, errors.Join(err, cluster.Close())
	}
	err = t.run(ctx, p)
	if violation, ok := errors.AsType[*nemesis.Violation](err); ok {
		t.problem(violation.Name, errors.New(violation.Detail))
		err = nil
		// The stacks show where a broker is stuck.
		for _, b := range cluster.Brokers() {
			err = errors.Join(err, b.Quit())
		}
	}
	err = errors.Join(err, t.saveData())
	t.problem("a broker crashed", cluster.CloseKeepingFiles())
	return t.notes, err
}

func (t *trial) run(ctx context.Context, p plan) error {
	if err := t.cluster.Start(ctx); err != nil {
		return err
	}
	load, err := workload.Start(ctx, workload.Options{Seeds: t.cluster.Addrs(), History: t.history})
	if err != nil {
		return err
	}
	defer load.Stop()
	n, err := nemesis.New(t.cluster, t.disks, t.history, p.seed, t.faults)
	if err != nil {
		return err
	}
	defer n.Close()
	if err := n.Run(ctx, p.duration); err != nil {
		return err
	}

	log.Print("the faults are over: reading every log")
	t.history.Add(history.Event{Kind: history.Healed})
	t.problem("clients are stuck", withTimeout(ctx, load.AwaitProgress))
	load.Stop()
	t.problem("the final read failed", withTimeout(ctx, load.ReadFinalState))
	assignment, err := n.AwaitHealthy(ctx)
	if err != nil {
		return err
	}
	return withTimeout(ctx, func(ctx context.Context) error { return t.readReplicas(ctx, assignment) })
}

// readReplicas stops the cluster, and records what each replica holds below the high watermark.
func (t *trial) readReplicas(ctx context.Context, assignment nemesis.Assignment) error {
	client, err := kgo.NewClient(workload.ClientOptions(t.cluster.Addrs())...)
	if err != nil {
		return err
	}
	defer client.Close()
	var topics []string
	for partition := range assignment {
		if partition.Index == 0 {
			topics = append(topics, partition.Topic)
		}
	}
	var ends kadm.ListedOffsets
	for ends == nil || err != nil || ends.Error() != nil {
		if ctx.Err() != nil {
			return fmt.Errorf("listing the final offsets: %w", errors.Join(err, ends.Error(), ctx.Err()))
		}
		time.Sleep(100 * time.Millisecond)
		ends, err = kadm.NewClient(client).ListEndOffsets(ctx, topics...)
	}
	t.problem("a broker did not stop cleanly", t.cluster.Stop())
	for partition, brokers := range assignment {
		end := ends[partition.Topic][partition.Index].Offset
		for _, id := range brokers {
			entries, err := segments.Entries(vfs.OS{}, t.cluster.Broker(id).PartitionDir(partition.Topic, partition.Index), end)
			t.problem("a replica is corrupt", err)
			t.history.Add(history.Event{Kind: history.Replica, Partition: partition, Broker: id, Offset: end, Entries: entries})
		}
	}
	return nil
}

// problem records err in the history as a violation, unless it is nil.
func (t *trial) problem(name string, err error) {
	if err != nil {
		t.history.Add(history.Event{Kind: history.Problem, Name: name, Detail: err.Error()})
	}
}

func withTimeout(ctx context.Context, action func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, nemesis.HealTimeout)
	defer cancel()
	return action(ctx)
}
