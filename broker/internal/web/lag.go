package web

import (
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/api"
)

// offsetsTimeout lets a page or a scrape come out while a leader is silent.
const offsetsTimeout = 3 * time.Second

// position is a group's place in one partition. End and Lag are -1 if its leader did not answer.
type position struct {
	Topic               string
	Partition           int32
	Committed, End, Lag int64
}

// positions gives all that it could find out, in order, even with an error.
func positions(ctx context.Context, admin *kadm.Client, groups ...string) (map[string][]position, error) {
	ctx, cancel := context.WithTimeout(ctx, offsetsTimeout)
	defer cancel()
	committed := admin.FetchManyOffsets(ctx, groups...)
	err := committed.Error()
	var ends kadm.ListedOffsets
	if topics := committed.CommittedPartitions().Topics(); len(topics) > 0 {
		var failed error
		ends, failed = admin.ListEndOffsets(ctx, topics...)
		err = cmp.Or(err, failed)
	}
	found := map[string][]position{}
	for group, offsets := range committed {
		for _, o := range offsets.Fetched.Sorted() {
			if o.Err != nil || o.At < 0 {
				continue
			}
			p := position{o.Topic, o.Partition, o.At, listed(ends, o.Topic, o.Partition), -1}
			if p.End >= 0 {
				p.Lag = max(0, p.End-p.Committed)
			}
			found[group] = append(found[group], p)
		}
	}
	return found, err
}

func listed(offsets kadm.ListedOffsets, topic string, partition int32) int64 {
	if o, found := offsets.Lookup(topic, partition); found && o.Err == nil {
		return o.Offset
	}
	return -1
}

// collectLag covers the groups that this broker coordinates, so each is reported once in a cluster.
func (s *site) collectLag(out series) {
	found, err := s.ownPositions()
	type groupTopic struct{ group, topic string }
	sums, complete := map[groupTopic]int64{}, err == nil
	for group, partitions := range found {
		for _, p := range partitions {
			sums[groupTopic{labelValue(group), p.Topic}] += max(0, p.Lag)
			complete = complete && p.Lag >= 0
		}
	}
	out.gauge("group_lag_complete", "0 if the lag of some group or partition could not be found out.", one(complete))
	for key, sum := range sums {
		out.gauge("group_lag_records", "Offsets between a group's commits and the ends of a topic's partitions.", sum, "group", key.group, "topic", key.topic)
	}
}

func (s *site) ownPositions() (map[string][]position, error) {
	ctx, cancel := context.WithTimeout(s.life, offsetsTimeout)
	defer cancel()
	own := s.Groups.ListGroups(ctx, new(kmsg.ListGroupsRequest))
	if err := kerr.ErrorForCode(own.ErrorCode); err != nil || len(own.Groups) == 0 {
		return nil, err
	}
	var groups []string
	for _, group := range own.Groups {
		groups = append(groups, group.Group)
	}
	client, err := s.ClientFor(api.Visitor{Address: "127.0.0.1:0", Unchecked: true})
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return positions(ctx, kadm.NewClient(client), groups...)
}
