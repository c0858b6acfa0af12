//go:build sim

package world

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
	"github.com/ikada-io/ikada/test/internal/history"
	"github.com/ikada-io/ikada/test/internal/segments"
)

// finish follows the end of the last fault, and gives the checkers what the clusters hold in the end.
func (r *run) finish() {
	for _, w := range r.clusters {
		if w.requireRecovery(); w.finally != nil {
			w.finally()
		}
		w.readViews()
	}
	for _, w := range r.clusters {
		w.readReplicas()
	}
}

// requireRecovery requires the cluster and its clients to recover with no restart.
func (w *World) requireRecovery() {
	w.Note("the faults are over")
	w.Add(history.Event{Kind: history.Healed})
	w.AwaitWhole()
	w.Note("the cluster is whole")

	if w.load != nil {
		w.AwaitClients()
		w.load.Stop()
		limit := HealWithin
		if w.Plan.Store != nil { // A share group then gets only one tiny segment with each request.
			limit *= 4
		}
		w.within("the final read failed", limit, w.load.ReadFinalState)
	}
	w.Await("cluster health finds a problem", HealWithin, w.healthProblem)
	w.AwaitWhole()
}

func (w *World) within(violation string, limit time.Duration, action func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	err := action(ctx)
	w.Require(err == nil, violation, "%v", err)
}

// healthProblem returns the first problem that any broker would report to `ikada cluster health`.
func (w *World) healthProblem() string {
	ctx, cancel := context.WithTimeout(context.Background(), requestLimit)
	defer cancel()
	for _, m := range w.Members() {
		status, err := w.Operator.Ikada.At(m.ID).QuickStatus(ctx)
		if err != nil {
			return fmt.Sprintf("%s does not answer: %v", m, err)
		}
		for _, problem := range status.Problems() {
			return fmt.Sprintf("%s says %v", m, problem)
		}
	}
	return ""
}

// readReplicas stops the cluster, and records what the files of each replica hold below the high watermark.
func (w *World) readReplicas() {
	ends := map[metadata.TopicIDPartition]int64{}
	logs := map[int32][]*storage.Log{}
	for _, m := range w.Members() {
		logs[m.ID] = m.Process.Parts.Logs().Logs()
		for _, log := range logs[m.ID] {
			ends[keyOf(log)] = max(ends[keyOf(log)], log.HighWatermark())
		}
	}
	var stopping sync.WaitGroup
	for _, m := range w.Members() {
		stopping.Go(func() { m.Stop() })
	}
	stopping.Wait()
	for _, m := range w.Members() {
		for _, log := range logs[m.ID] {
			d, end := m.diskOf(log.Dir()), ends[keyOf(log)]
			if w.brokersOnly && log.LogStartOffset() == end {
				continue // The script knows whether all records may be gone, and the checker does not.
			}
			entries, err := segments.Entries(d.FS, log.Dir(), end)
			w.Require(err == nil, "a replica is corrupt", "%s: %v", d, err)
			if w.newest.Partition(keyOf(log)).Mirror != nil { // Below its start, it skips what its source deleted too early.
				entries = slices.DeleteFunc(entries, func(e history.Entry) bool { return e.Offset < log.LogStartOffset() })
			}
			w.Add(history.Event{Kind: history.Replica, Partition: nameOf(log), Broker: m.ID, Offset: end, Entries: entries})
		}
	}
}
