//go:build sim

package world

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ikada-io/ikada/metadata"
)

// HealWithin is how long the cluster may take to be whole once the faults have ended, and how long each
// client may then take to succeed.
const HealWithin = 90 * time.Second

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

// Flaw returns one way in which the cluster is not whole, or "". When it finds none, the faults so far stop
// excusing exits and losses.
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
