//go:build sim

package scenario

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/test/internal/history"
	"github.com/ikada-io/ikada/test/internal/workload"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

// adminFaults are the operator's ordinary work.
var adminFaults = []fault{
	{"reassign", (*nemesis).reassign},
	{"elect-preferred", (*nemesis).electPreferred},
	{"change-min-isr", (*nemesis).changeMinISR},
	{"create-and-delete-topic", (*nemesis).createAndDeleteTopic},
	{"move-between-disks", (*nemesis).moveBetweenDisks},
	{"delete-records", (*nemesis).deleteRecords},
}

// try makes a request that the other faults may well defeat.
func (n *nemesis) try(what string, request func(context.Context) error) {
	n.strike("%s", what)
	_ = n.Operator.Try(what, request)
}

// staying returns the machines that nobody has set out to remove.
func (n *nemesis) staying() []*world.Machine {
	return slices.DeleteFunc(n.Members(), func(m *world.Machine) bool { return m.Leaving })
}

func (n *nemesis) electPreferred() {
	n.try("elect the preferred leaders", func(ctx context.Context) error {
		_, err := n.Operator.Kafka.ElectLeaders(ctx, kadm.ElectPreferredReplica, nil)
		return err
	})
}

func (n *nemesis) reassign() {
	if p, name := n.partition(); p != nil {
		n.reassignTo(name, world.OneOf(n.World, 3, 3, 3, 4))
	}
}

// reassignTo moves a partition to so many brokers, and may cancel that.
func (n *nemesis) reassignTo(name history.Partition, count int) {
	var target []int32
	machines := n.staying()
	for _, i := range n.Random.Perm(len(machines))[:min(len(machines), count)] {
		target = append(target, machines[i].ID)
	}
	if n.assign(name, target); n.Chance(0.3) {
		time.Sleep(n.UpTo(world.OneOf(n.World, 10*time.Millisecond, time.Second)))
		n.assign(name, nil)
	}
}

// assign starts a reassignment, or with no replicas cancels it.
func (n *nemesis) assign(name history.Partition, replicas []int32) {
	topic := n.Image().TopicNamed(name.Topic)
	if topic == nil {
		return
	}
	// A cancellation may come too late, and the removal of a broker or a recovery moves replicas too.
	holds := func(image *metadata.Image) bool {
		p := image.Partition(metadata.TopicIDPartition{Topic: topic.ID, Partition: name.Index})
		return p == nil || replicas == nil || len(n.staying()) < len(n.Machines) || image.Cluster().Epoch.Number > 0 || slices.Equal(p.TargetReplicas(), replicas)
	}
	n.tryChange(name.String(), holds, fmt.Sprint("reassign ", name, " to ", replicas), func(ctx context.Context) error {
		replies, err := n.Operator.Kafka.AlterPartitionAssignments(ctx, kadm.AlterPartitionAssignmentsReq{name.Topic: {name.Index: replicas}})
		return cmp.Or(err, replies.Error())
	})
}

// changeMinISR never sets 1, at which the loss of one disk may lose records.
func (n *nemesis) changeMinISR() {
	if p, name := n.partition(); p != nil {
		n.setTopicConfig(name.Topic, "min.insync.replicas", world.OneOf(n.World, "2", "3"))
	}
}

func (n *nemesis) setTopicConfig(topic, name, value string) {
	id := n.Image().TopicNamed(topic).ID
	holds := func(image *metadata.Image) bool {
		return image.Topic(id) == nil || image.Overrides(metadata.Resource{Kind: metadata.TopicResource, Name: topic})[name] == value
	}
	n.tryChange(topic+" "+name, holds, fmt.Sprint("set ", name, " of ", topic, " to ", value), func(ctx context.Context) error {
		replies, err := n.Operator.Kafka.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: name, Value: &value}}, topic)
		if err != nil {
			return err
		}
		return replies[0].Err
	})
}

// createAndDeleteTopic uses few names, so that a broker may miss both a deletion and a new topic of the same name.
func (n *nemesis) createAndDeleteTopic() {
	name := world.OneOf(n.World, "brief-a", "brief-b")
	exists := func(image *metadata.Image) bool { return image.TopicNamed(name) != nil }
	n.tryChange(name, exists, "create "+name, func(ctx context.Context) error {
		_, err := n.Operator.Kafka.CreateTopic(ctx, 2, 3, nil, name)
		return err
	})
	n.awhile()
	n.tryChange(name, func(image *metadata.Image) bool { return !exists(image) }, "delete "+name, func(ctx context.Context) error {
		_, err := n.Operator.Kafka.DeleteTopic(ctx, name)
		return err
	})
}

// deleteRecords trims the topic that has retention, and leaves as many records as the checker expects of that.
func (n *nemesis) deleteRecords() {
	const topic = "expiring"
	if n.Image().TopicNamed(topic) == nil || len(n.expendable) > 0 {
		return
	}
	n.try("delete records of "+topic, func(ctx context.Context) error {
		ends, err := n.Operator.Kafka.ListEndOffsets(ctx, topic)
		var below kadm.Offsets
		ends.Each(func(end kadm.ListedOffset) {
			if end.Err == nil && end.Offset > workload.Retained {
				below.AddOffset(topic, end.Partition, end.Offset-workload.Retained, -1)
			}
		})
		if err == nil && len(below) > 0 {
			_, err = n.Operator.Kafka.DeleteRecords(ctx, below)
		}
		return err
	})
}

func (n *nemesis) moveBetweenDisks() {
	p, name := n.partition()
	if p == nil || n.Plan.Disks < 2 {
		return
	}
	m := n.Machine(world.OneOf(n.World, p.Replicas...))
	n.move(m, name, world.OneOf(n.World, m.LogDisks()...))
}

func (n *nemesis) move(m *world.Machine, name history.Partition, d *world.Disk) {
	n.try(fmt.Sprint("move ", name, " to ", d), func(ctx context.Context) error {
		replies, err := n.Operator.Kafka.AlterBrokerReplicaLogDirs(ctx, m.ID, kadm.AlterReplicaLogDirsReq{d.Dir(): {name.Topic: {name.Index: {}}}})
		replies.Each(func(reply kadm.AlterReplicaLogDirsResponse) { err = errors.Join(err, reply.Err) })
		return err
	})
}
