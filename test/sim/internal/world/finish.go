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

// HealWithin is how long the cluster may take to be whole once the faults have ended, and how long each
// client may then take to succeed.
const HealWithin = 90 * time.Second

// Image returns the newest metadata that any broker has applied, even if that broker has ended since.
func (w *World) Image() *metadata.Image {
	w.observe()
	return w.newest
}

// LiveVoters counts the voters that run without a flaw.
func (w *World) LiveVoters() (voters int) {
	image := w.Image()
	for _, m := range w.Members() {
		if m.flaw(image) == "" && m.Process.Parts.IsVoter(image.Broker(m.ID).Node) {
			voters++
		}
	}
	return voters
}

// Flaw returns one way in which the cluster is not whole, or "".
func (w *World) Flaw() string {
	image := w.Image()
	for _, m := range w.Members() {
		if flaw := m.flaw(image); flaw != "" {
			return m.String() + " " + flaw
		}
	}
	if !slices.ContainsFunc(w.Members(), (*Machine).IsController) {
		return "there is no controller"
	}
	if voters := w.LiveVoters(); len(w.Members()) >= 3 && voters < 3 {
		return fmt.Sprintf("there are %d live voters", voters)
	}
	for registered := range image.Brokers() {
		if w.Machine(registered.ID).Retired {
			return fmt.Sprintf("broker %d has retired, but is still registered", registered.ID)
		}
	}
	for deletion := range image.DeletedTopics() {
		return fmt.Sprintf("the deletion of %s waits for %v", deletion.Name, deletion.Pending)
	}
	for p := range image.Partitions() {
		if p.Leader == metadata.NoBroker || len(p.ISR) < len(p.Replicas) || p.Reassignment != nil {
			return fmt.Sprintf("%s-%d is %+v", image.Topic(p.Key.Topic).Name, p.Key.Partition, *p)
		}
	}
	if w.flips = slices.DeleteFunc(w.flips, func(f flip) bool { return !f.remains() }); len(w.flips) > 0 {
		return fmt.Sprintf("%s still has a flipped bit", w.flips[0])
	}
	w.discarded, w.HadTwoVoters, w.entriesForgotten = nil, false, false
	for _, p := range w.partitions {
		p.corruptOn = nil
	}
	for _, m := range w.Machines {
		m.past, m.DistrustedDir, m.hasNewStore = 0, false, false
		m.noteCaughtUp()
	}
	w.electionInDoubt = w.electionInDoubt && slices.ContainsFunc(w.Machines, (*Machine).HasClone)
	return ""
}

func (m *Machine) flaw(image *metadata.Image) string {
	p := m.Process
	if p == nil || p.broker == nil || p.stopping {
		return "is down"
	}
	expired, cancel := context.WithCancel(context.Background())
	cancel()
	if err := p.broker.WaitReady(expired); err != nil {
		return "is " + err.Error()
	}
	self, _ := p.Parts.Joined()
	switch registered := image.Broker(m.ID); {
	case self == nil || registered == nil || registered.Epoch != self.Epoch || registered.State != metadata.Live:
		return "is not live"
	case registered.Draining:
		return "is being decommissioned"
	case slices.ContainsFunc(registered.LogDirs, func(dir metadata.LogDir) bool { return dir.State != metadata.LogDirOnline }):
		return fmt.Sprintf("has the directories %+v", registered.LogDirs)
	case p.Parts.Image().Version() != image.Version():
		return fmt.Sprintf("has metadata version %d of %d", p.Parts.Image().Version(), image.Version())
	}
	return ""
}

// AwaitWhole requires the cluster to become whole.
func (w *World) AwaitWhole() { w.Await("the cluster does not heal", HealWithin, w.Flaw) }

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
