package nemesis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/test/faults/internal/disk"
	"github.com/ikada-io/ikada/test/internal/harness"
	"github.com/ikada-io/ikada/test/internal/history"
)

const (
	askTimeout = 2 * time.Second
	// HealTimeout ends a wait that will never succeed. It says nothing about speed.
	HealTimeout = 2 * time.Minute
)

// Assignment gives the brokers that hold each partition.
type Assignment map[history.Partition][]int32

// AwaitHealthy waits until the flipped bits in segments are repaired, and every broker is ready and sees a
// controller, three or more live voters, full ISRs and no reassignment.
func (n *Nemesis) AwaitHealthy(ctx context.Context) (Assignment, error) {
	for limit := time.Now().Add(HealTimeout); ; {
		assignment, flaw := n.inspect(ctx)
		if flaw == nil {
			return assignment, nil
		}
		if err := n.wait(ctx, 4*tick); err != nil {
			return nil, err
		}
		if time.Now().After(limit) {
			return nil, &Violation{"the cluster does not heal", fmt.Sprintf("%v after the faults ended: %v", HealTimeout, flaw)}
		}
	}
}

// inspect checks the cluster once, and returns the first reason why it is not healthy.
func (n *Nemesis) inspect(ctx context.Context) (assignment Assignment, flaw error) {
	// The files come first: a replica leaves the ISR before it repairs itself.
	if n.flips = slices.DeleteFunc(n.flips, func(f disk.Flip) bool { return !f.Remains() }); len(n.flips) > 0 {
		return nil, fmt.Errorf("%s is still wrong", n.flips[0])
	}
	for _, b := range n.cluster.Brokers() {
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		if flaw = b.WaitReady(ctx); flaw == nil {
			assignment, flaw = n.fullReplicas(ctx, b)
		}
		cancel()
		if flaw != nil {
			return nil, flaw
		}
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	status, err := admin.NewClient(n.client).Status(ctx)
	if err != nil {
		return nil, err
	}
	voters := slices.DeleteFunc(slices.Clone(status.Brokers), func(b admin.Broker) bool { return !b.Voter || b.State != "live" })
	if status.Controller < 0 || len(voters) < 3 || len(status.Reassigning) > 0 {
		return nil, fmt.Errorf("the status is %+v", status)
	}
	return assignment, nil
}

// fullReplicas fails unless, in one broker's view, each partition has a leader and three replicas in sync.
func (n *Nemesis) fullReplicas(ctx context.Context, b *harness.Broker) (Assignment, error) {
	view, err := n.view(ctx, b)
	if err != nil {
		return nil, fmt.Errorf("asking %s: %w", b, err)
	}
	assignment := Assignment{}
	var flaws []error
	for _, t := range view.Topics {
		for _, p := range t.Partitions {
			partition := history.Partition{Topic: *t.Topic, Index: p.Partition}
			assignment[partition] = p.Replicas
			if p.Leader < 0 || len(p.ISR) != 3 || len(p.Replicas) != 3 {
				flaws = append(flaws, fmt.Errorf("%s says that %s has leader %d, replicas %v and ISR %v", b, partition, p.Leader, p.Replicas, p.ISR))
			}
		}
	}
	return assignment, errors.Join(flaws...)
}

// view returns one broker's Metadata response.
func (n *Nemesis) view(ctx context.Context, b *harness.Broker) (*kmsg.MetadataResponse, error) {
	// The seeds are the brokers, in order.
	return kmsg.NewPtrMetadataRequest().RequestWith(ctx, n.client.SeedBrokers()[b.ID-1])
}

// controller returns the running broker that is said to be the controller, if there is one.
func (n *Nemesis) controller(ctx context.Context) *harness.Broker {
	ctx, cancel := context.WithTimeout(ctx, askTimeout/4)
	defer cancel()
	status, err := admin.NewClient(n.client).Status(ctx)
	if err != nil || status.Controller < 0 || n.down[n.cluster.Broker(status.Controller)] {
		return nil
	}
	return n.cluster.Broker(status.Controller)
}
