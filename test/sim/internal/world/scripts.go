//go:build sim

package world

import (
	"context"
	"slices"
	"strings"
)

// This file holds what only the scripted scenarios need.

// Load is the clients of a run: those of package workload, or a script's own. Its methods are as in workload.Load.
type Load interface {
	AwaitProgress(context.Context) error
	Stop()
	ReadFinalState(context.Context) error
}

// UseLoad takes the place of StartClients.
func (w *World) UseLoad(load Load) { w.load = load }

// Finally has check called at the end of the run, when the clients have stopped and the cluster is whole.
func (w *World) Finally(check func()) { w.finally = check }

// Destroy ends every broker for good. The run's last checks leave the cluster out.
func (w *World) Destroy() {
	w.Fault("cluster-destroyed", "")
	for _, m := range w.Members() {
		m.CutPower(0)
		m.Retired = true
	}
	w.clusters = slices.DeleteFunc(w.clusters, func(other *World) bool { return other == w })
}

// CheckBrokersOnly is for a script that checks for itself what its clients see.
func (w *World) CheckBrokersOnly() { w.brokersOnly = true }

// Logged returns how many messages that start with the given words the brokers have logged.
func (w *World) Logged(words string) (count int) {
	for what, times := range w.counts {
		if strings.HasPrefix(what, "log: "+words) {
			count += times
		}
	}
	return count
}
