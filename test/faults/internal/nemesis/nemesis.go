// Package nemesis injects seeded faults into a cluster, within what the cluster promises to survive.
//
// It works in rounds. A round starts from a healthy cluster and has several faults, which overlap. At most one
// of them destroys data, and it leaves a replica of each record and a quorum's Raft stores untouched. A power
// cut of several brokers may come on top of that, since it takes nothing that was synced. Then every fault is
// undone, and the cluster must become healthy again by itself. One round in six has a single planned change.
package nemesis

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/test/faults/internal/disk"
	"github.com/ikada-io/ikada/test/internal/harness"
	"github.com/ikada-io/ikada/test/internal/history"
	"github.com/ikada-io/ikada/test/internal/workload"
)

const (
	tick = 50 * time.Millisecond
	// longFault is added to the duration of some faults, so that they outlast every session and transaction
	// timeout, and a voter that they affect is replaced.
	longFault = 16 * time.Second
)

// Violation is an error that shows a bug in the cluster, as opposed to a failure of the test.
type Violation struct{ Name, Detail string }

func (v *Violation) Error() string { return v.Name + ": " + v.Detail }

// errNotNow means that a fault has nothing to act on at the moment.
var errNotNow = errors.New("not possible now")

// Nemesis injects faults into one cluster. It is not safe for concurrent use.
type Nemesis struct {
	cluster *harness.Cluster
	disks   Disks
	history history.Sink
	client  *kgo.Client
	// schedule chooses the faults and their timing, so these follow from the seed alone. random
	// chooses their targets, which also depend on what the cluster has done.
	schedule, random *rand.Rand
	// faults are those that may be injected, and upcoming those that have yet to come in this shuffle.
	faults, upcoming []fault

	undos []undo
	// down holds the brokers that the nemesis has stopped or killed, and paused those that it has frozen.
	down, paused map[*harness.Broker]bool
	// mayStop holds the brokers whose disks have been without any space in this round.
	mayStop map[*harness.Broker]bool
	// inOutage is true until the history says that the cluster has recovered. planning is true in a planned round.
	inOutage, planning bool
	// flips are the corrupted bits in segments, which must be repaired before the cluster counts as healthy.
	flips []disk.Flip
}

// An undo ends a fault when it is due.
type undo struct {
	due    time.Time
	action func() error
}

// New returns a nemesis that injects the named faults, which come from Names. With none, it only watches the
// cluster.
func New(cluster *harness.Cluster, disks Disks, h history.Sink, seed uint64, names []string) (*Nemesis, error) {
	client, err := kgo.NewClient(workload.ClientOptions(cluster.Addrs(), admin.ClientOptions()...)...)
	return &Nemesis{
		cluster: cluster, disks: disks, history: h, client: client,
		schedule: rand.New(rand.NewPCG(seed, 1)), random: rand.New(rand.NewPCG(seed, 2)),
		faults: slices.DeleteFunc(slices.Clone(catalogue), func(f fault) bool { return !slices.Contains(names, f.name) }),
		down:   map[*harness.Broker]bool{}, paused: map[*harness.Broker]bool{}, mayStop: map[*harness.Broker]bool{},
	}, err
}

// Close releases the nemesis's client.
func (n *Nemesis) Close() { n.client.Close() }

// Run starts new rounds for the given time, and returns when the cluster is healthy after the last.
func (n *Nemesis) Run(ctx context.Context, duration time.Duration) error {
	for end, number := time.Now().Add(duration), 1; ; number++ {
		// The pause lets unflushed data build up, and every client make progress.
		if err := n.wait(ctx, n.between(time.Second, 2*time.Second)); err != nil {
			return err
		}
		_, err := n.AwaitHealthy(ctx)
		if err != nil {
			return err
		}
		clear(n.mayStop)
		if n.inOutage {
			n.inOutage = false
			n.history.Add(history.Event{Kind: history.Recovered})
		}
		switch {
		case time.Now().After(end):
			return nil
		case number%6 == 3: // early enough for a short run to have one
			err = n.plannedRound(ctx)
		case len(n.faults) > 0:
			err = n.round(ctx, n.nextFaults())
		}
		if err != nil {
			return err
		}
	}
}

func (n *Nemesis) round(ctx context.Context, faults []fault) error {
	for _, f := range faults {
		detail, action, err := n.inject(ctx, f)
		lasts, gap := n.between(200*time.Millisecond, 7*time.Second), n.between(0, 2500*time.Millisecond)
		if n.schedule.IntN(20) == 0 {
			lasts += longFault
		}
		if errors.Is(err, errNotNow) {
			log.Printf("%s is left out: it had nothing to act on", f.name)
			continue
		} else if err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
		n.note(f.name, detail)
		if action != nil {
			n.undos = append(n.undos, undo{time.Now().Add(lasts), action})
		}
		if err := n.wait(ctx, gap); err != nil {
			return err
		}
	}
	for len(n.undos) > 0 {
		if err := n.wait(ctx, tick); err != nil {
			return err
		}
	}
	undone := time.Now()
	if _, err := n.AwaitHealthy(ctx); err != nil {
		return err
	}
	log.Printf("healthy again after %v", time.Since(undone).Round(100*time.Millisecond))
	return nil
}

// inject applies a fault. It retries while the fault has nothing to act on, since earlier faults may have
// taken every broker down.
func (n *Nemesis) inject(ctx context.Context, f fault) (detail string, undo func() error, err error) {
	for limit := time.Now().Add(2 * longFault); ; {
		if detail, undo, err = f.inject(n, ctx); !errors.Is(err, errNotNow) || time.Now().After(limit) {
			return detail, undo, err
		}
		if err := n.wait(ctx, 4*tick); err != nil {
			return "", nil, err
		}
	}
}

// nextFaults takes a round's faults from a shuffled list, so that each kind comes once before any comes twice.
func (n *Nemesis) nextFaults() []fault {
	var chosen []fault
	for range 2 + n.schedule.IntN(4) {
		destructive := slices.ContainsFunc(chosen, func(f fault) bool { return f.destroys })
		fits := func(f fault) bool { return !f.destroys || !destructive }
		if !slices.ContainsFunc(n.upcoming, fits) {
			for _, i := range n.schedule.Perm(len(n.faults)) {
				if !slices.ContainsFunc(n.upcoming, func(f fault) bool { return f.name == n.faults[i].name }) {
					n.upcoming = append(n.upcoming, n.faults[i])
				}
			}
		}
		i := slices.IndexFunc(n.upcoming, fits)
		if i < 0 {
			break
		}
		if n.upcoming[i].needsHealthy {
			chosen = slices.Insert(chosen, 0, n.upcoming[i])
		} else {
			chosen = append(chosen, n.upcoming[i])
		}
		n.upcoming = slices.Delete(n.upcoming, i, i+1)
	}
	return chosen
}

func (n *Nemesis) between(least, most time.Duration) time.Duration {
	return least + time.Duration(n.schedule.Int64N(int64(most-least)))
}

// spread returns a duration in a range, in which each order of magnitude is equally likely.
func (n *Nemesis) spread(least, most time.Duration) time.Duration {
	return time.Duration(float64(least) * math.Pow(float64(most)/float64(least), n.random.Float64())).Round(time.Millisecond)
}

func (n *Nemesis) note(name, detail string) {
	log.Printf("%s: %s", name, detail)
	n.history.Add(history.Event{Kind: history.Fault, Name: name, Detail: detail})
}

// wait sleeps for a duration. Meanwhile it undoes the faults that are due, and fails if a broker exits by
// itself.
func (n *Nemesis) wait(ctx context.Context, duration time.Duration) error {
	for end := time.Now().Add(duration); ; time.Sleep(tick) {
		errs, now := []error{ctx.Err()}, time.Now()
		n.undos = slices.DeleteFunc(n.undos, func(u undo) bool {
			if now.After(u.due) {
				errs = append(errs, u.action())
			}
			return now.After(u.due)
		})
		if err := errors.Join(append(errs, n.supervise(), n.restartStopped())...); err != nil || now.After(end) {
			return err
		}
	}
}
