//go:build sim

// Package world is a cluster of real brokers and real clients on simulated machines, with the means to harm
// it and the checks that it must pass.
//
// Everything runs in one synctest bubble on one thread. The world's own goroutines belong to process 0,
// which is never preempted, so its state needs no lock. It can change whenever one of them blocks.
package world

import (
	"context"
	cryptorand "crypto/rand"
	"fmt"
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/ikada-io/ikada/internal/testutil/memnet"
	"github.com/ikada-io/ikada/test/internal/checker"
	"github.com/ikada-io/ikada/test/internal/history"
	"github.com/ikada-io/ikada/test/internal/workload"
	"github.com/ikada-io/ikada/test/sim/internal/sched"
)

const (
	// longestRun ends a run that hangs.
	longestRun = 20 * time.Minute
	// collectEvery is the simulated time between two collections of garbage. They run only while all else
	// is at rest, because the collector would otherwise reorder goroutines.
	collectEvery = 30 * time.Second
)

// run is what the clusters of one run share.
type run struct {
	processes sched.Process
	// clusters leaves out any that has been destroyed.
	clusters []*World
	stores   []*Store
}

// World is one cluster of a run. Most runs have no other.
type World struct {
	*report
	Plan Plan
	// HadTwoVoters means that a broker has found a quorum of only two voters without a controller.
	HadTwoVoters bool
	Random       *rand.Rand
	Network      *memnet.Network
	// Machines holds every machine that was ever part of the cluster, by broker ID from 1.
	Machines []*Machine
	// Operator sends admin requests.
	Operator *Operator

	*run
	// subnet has the cluster's brokers.
	subnet  int
	load    Load
	clients map[string]*memnet.Process
	// flips holds the flipped bits that may not have been repaired yet.
	flips         []flip
	storeTroubles []*troubleAt
	// finally is described at Finally.
	finally func()
	observer
}

// Run plays a script, requires the cluster to heal with nothing lost, and exits. A failed run leaves its files in dir.
func Run(seed uint64, dir string, script func(*World)) {
	sched.Run(seed, func() {
		w := &World{Random: rand.New(rand.NewPCG(seed, 1)), run: &run{}, clients: map[string]*memnet.Process{}}
		w.report, w.clusters = newReport(dir, checker.New()), []*World{w}
		cryptorand.Reader = rand.NewChaCha8([32]byte{}) // Clients draw their member IDs from it.
		time.AfterFunc(longestRun, func() { w.Fail("the run hangs", "it has not ended after %v", longestRun) })
		go collectGarbage()
		w.startObserving()
		script(w)
		w.finish()
		w.exit()
	})
}

func collectGarbage() {
	for {
		// Nothing else is due at such an odd time.
		time.Sleep(collectEvery + time.Nanosecond)
		runtime.GC()
	}
}

// Start starts the plan's first brokers. It does not wait for them.
func (w *World) Start(plan Plan) {
	w.Plan = plan
	sched.PreemptEvery(plan.PreemptEvery)
	w.Network = memnet.New(w.Random.Uint64(), plan.Latency)
	w.Network.BacksOff = plan.BacksOff
	w.found()
}

// StartSecond starts a second cluster on the same network. It has a checker of its own.
func (w *World) StartSecond(plan Plan) *World {
	second := &World{
		report: w.newSecond(), Plan: plan, Random: w.Random, Network: w.Network,
		run: w.run, subnet: secondSubnet, clients: map[string]*memnet.Process{},
	}
	w.clusters = append(w.clusters, second)
	second.startObserving()
	second.found()
	return second
}

func (w *World) found() {
	if w.Note("%+v", w.Plan); w.Plan.Store != nil {
		w.Plan.Store.w = w
	}
	w.Operator = w.newOperator()
	for range w.Plan.Brokers {
		w.AddMachine()
	}
}

// StartClients creates the workload's topics and starts the plan's clients.
func (w *World) StartClients() {
	var err error
	w.inNewProcess(func() {
		w.load, err = workload.Start(context.Background(), workload.Options{
			Seeds: w.seeds(clientPort), History: w, ClientOptions: w.workloadOptions,
			Clients: w.Plan.Clients, Stretch: w.Plan.Stretch, Partitions: w.Plan.Partitions,
		})
	})
	w.Require(err == nil, "the clients cannot start", "%v", err)
}

// ForbidLossExcept makes the loss of a committed record a failure whatever the faults were, except in some topics.
func (w *World) ForbidLossExcept(topics []string) { w.checker.ForbidLossExcept(topics) }

// AwaitClients requires every client of the workload to succeed again.
func (w *World) AwaitClients() { w.within("clients are stuck", HealWithin, w.load.AwaitProgress) }

// Fault records a fault in the history.
func (w *World) Fault(name, format string, arguments ...any) {
	detail := fmt.Sprintf(format, arguments...)
	w.Note("FAULT %s: %s", name, detail)
	w.Add(history.Event{Kind: history.Fault, Name: name, Detail: detail})
}

// inNewProcess calls start so that the goroutines and timers that it creates belong to a new process.
func (w *World) inNewProcess(start func()) {
	w.processes++
	sched.Enter(w.processes)
	defer sched.Enter(0)
	start()
}

// Chance returns true with the given probability.
func (w *World) Chance(probability float64) bool { return w.Random.Float64() < probability }

// UpTo returns a random duration.
func (w *World) UpTo(limit time.Duration) time.Duration {
	return time.Duration(w.Random.Int64N(int64(limit) + 1))
}

// OneOf picks one of the values.
func OneOf[T any](w *World, values ...T) T { return values[w.Random.IntN(len(values))] }

// Await waits until obstacle returns "", and fails the run if that takes longer than the limit.
func (w *World) Await(violation string, limit time.Duration, obstacle func() string) {
	for began := time.Now(); ; time.Sleep(min(100*time.Millisecond, time.Millisecond+time.Since(began)/8)) {
		reason := obstacle()
		if reason == "" {
			return
		}
		w.Require(time.Since(began) < limit, violation, "after %v, %s", limit, reason)
	}
}
