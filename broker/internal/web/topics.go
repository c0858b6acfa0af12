package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
)

type topicRow struct {
	Name                                     string
	Internal, Mirror                         bool
	Partitions, Replicas, Offline, OutOfSync int
}

// reassignmentsByPartition holds the reassignments in progress, by topic and partition.
type reassignmentsByPartition map[string]map[int32]*admin.Reassignment

func (m reassignmentsByPartition) of(p kadm.PartitionDetail) *admin.Reassignment {
	return m[p.Topic][p.Partition]
}

// replication returns the replication factors, the links and the reassignments of one topic, or of all for an
// empty name.
func (v *pageRequest) replication(topic string) (admin.Replication, reassignmentsByPartition) {
	replication, err := v.ikada.At(v.Broker).Replication(v.ctx, admin.ReplicationQuery{Topic: topic})
	v.reportError("Mirrors, and replicas that are being added, are not told apart: ", err)
	moves := reassignmentsByPartition{}
	for _, m := range replication.Reassigning {
		if moves[m.Topic] == nil {
			moves[m.Topic] = map[int32]*admin.Reassignment{}
		}
		moves[m.Topic][m.Partition] = &m
	}
	return replication, moves
}

func (v *pageRequest) topics() (any, error) {
	topics, err := v.admin.ListTopicsWithInternal(v.ctx)
	replication, moves := v.replication("")
	var rows []topicRow
	for name, topic := range topics {
		row := topicRow{Name: name, Internal: topic.IsInternal, Partitions: len(topic.Partitions), Replicas: cmp.Or(replication.Factors[name], topic.Partitions.NumReplicas())}
		_, row.Mirror = replication.Mirrors[name]
		for _, p := range topic.Partitions {
			row.Offline += int(one(p.Leader < 0))
			row.OutOfSync += int(one(slices.ContainsFunc(p.Replicas, func(id int32) bool { return role(p, moves.of(p), id) == behind })))
		}
		if v.matches(name) {
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows, func(a, b topicRow) int {
		return cmp.Or(cmp.Compare(one(a.Internal), one(b.Internal)), cmp.Compare(a.Name, b.Name))
	})
	return struct{ Rows []topicRow }{paged(v, rows)}, err
}

type partitionRow struct {
	Index      int32
	Start, End int64
	// Roles has an entry for each broker that the page shows.
	Roles []string
}

type setting struct {
	Name, Value string
	Own         bool
}

func (v *pageRequest) topic() (any, error) {
	topic, err := v.namedTopic()
	if err != nil {
		return nil, err
	}
	page := struct {
		kadm.TopicDetail
		Brokers  []int32
		Rows     []partitionRow
		Settings []setting
		MirrorOf string
	}{TopicDetail: topic, Settings: v.topicSettings(topic.Topic)}
	shown := paged(v, topic.Partitions.Sorted())
	for _, p := range shown {
		page.Brokers = append(page.Brokers, p.Replicas...)
	}
	page.Brokers = slices.Compact(slices.Sorted(slices.Values(page.Brokers)))
	replication, moves := v.replication(topic.Topic)
	page.MirrorOf = replication.Mirrors[topic.Topic]
	starts, ends := v.bounds(topic.Topic, v.admin.ListEndOffsets)
	for _, p := range shown {
		row := partitionRow{Index: p.Partition, Start: listed(starts, p.Topic, p.Partition), End: listed(ends, p.Topic, p.Partition)}
		for _, broker := range page.Brokers {
			row.Roles = append(row.Roles, role(p, moves.of(p), broker))
		}
		page.Rows = append(page.Rows, row)
	}
	return page, nil
}

// behind is the role of a replica that should be in sync and is not.
const behind = "behind"

// role names what a broker is to a partition. The reassignment is nil unless one is in progress.
func role(p kadm.PartitionDetail, move *admin.Reassignment, broker int32) string {
	switch {
	case p.Leader == broker:
		return "leader"
	case move != nil && slices.Contains(p.Replicas, broker) && !slices.Contains(move.From, broker):
		return "being added"
	case slices.Contains(p.ISR, broker):
		return "follower"
	case slices.Contains(p.Replicas, broker):
		return behind
	}
	return ""
}

func (v *pageRequest) namedTopic() (kadm.TopicDetail, error) {
	name := strings.TrimSpace(v.Query.Get("topic"))
	if name == "" {
		return kadm.TopicDetail{}, badQuery{errors.New("the address names no topic")}
	}
	topics, err := v.admin.ListTopicsWithInternal(v.ctx, name)
	if err = cmp.Or(err, topics[name].Err); err != nil {
		err = fmt.Errorf("topic %q: %w", name, err)
	}
	return topics[name], err
}

// listed is the offset that a partition's leader gave, or -1.
func listed(offsets kadm.ListedOffsets, topic string, partition int32) int64 {
	if o, found := offsets.Lookup(topic, partition); found && o.Err == nil {
		return o.Offset
	}
	return -1
}

type offsetLister func(context.Context, ...string) (kadm.ListedOffsets, error)

func (v *pageRequest) bounds(topic string, listEnds offsetLister) (starts, ends kadm.ListedOffsets) {
	ctx, cancel := context.WithTimeout(v.ctx, offsetsTimeout)
	defer cancel()
	var listing sync.WaitGroup
	var startErr error
	listing.Go(func() { starts, startErr = v.admin.ListStartOffsets(ctx, topic) })
	ends, err := listEnds(ctx, topic)
	listing.Wait()
	v.reportError("Some offsets are unknown: ", cmp.Or(err, startErr, ends.Error(), starts.Error()))
	return starts, ends
}

// topicSettings returns a topic's settings, with its overrides first.
func (v *pageRequest) topicSettings(topic string) (settings []setting) {
	resources, err := v.admin.DescribeTopicConfigs(v.ctx, topic)
	for _, resource := range resources {
		err = cmp.Or(err, resource.Err)
		for _, c := range resource.Configs {
			settings = append(settings, setting{c.Key, c.MaybeValue(), c.Source == kmsg.ConfigSourceDynamicTopicConfig})
		}
	}
	v.reportError("The settings are not shown: ", err)
	slices.SortFunc(settings, func(a, b setting) int {
		return cmp.Or(cmp.Compare(one(b.Own), one(a.Own)), cmp.Compare(a.Name, b.Name))
	})
	return settings
}
