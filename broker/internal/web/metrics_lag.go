package web

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/tunnel"
	"github.com/ikada-io/ikada/internal/admin"
)

// offsetsTimeout lets a scrape come out while a leader is silent.
const offsetsTimeout = 3 * time.Second

// collectLag covers the groups that this broker coordinates, so each is reported once in a cluster.
// A lag that is unknown has no series, since any number would be taken for the truth.
func (s *handler) collectLag(out series) {
	lags, err := s.ownLag()
	out.gauge("group_lag_complete", "0 if the lag of some group or partition could not be found out.", one(err == nil))
	// Two names that are not UTF-8 may share a label, and a series must not appear twice.
	type labels struct{ group, topic string }
	sums := map[labels]admin.TopicLag{}
	for group, lag := range lags {
		for _, t := range lag.Topics {
			key := labels{labelValue(group), t.Topic}
			sums[key] = admin.TopicLag{KnownLag: sums[key].KnownLag + t.KnownLag, UnknownParts: sums[key].UnknownParts + t.UnknownParts}
		}
	}
	for key, sum := range sums {
		if sum.UnknownParts == 0 {
			out.gauge("group_lag_records", "Stored offsets of a topic that a group has yet to commit or, in a share group, to finish.", sum.KnownLag, "group", key.group, "topic", key.topic)
		}
	}
}

func (s *handler) ownLag() (map[string]admin.GroupLag, error) {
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
	client, err := tunnel.NewClient(s.Node, s.Self.ID, tunnel.Principal{Address: "127.0.0.1:0", Unchecked: true})
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ikada := admin.NewClient(client).Through(client.SeedBrokers()[0])
	return ikada.Lag(ctx, ikada.Groups(ctx, groups...), offsetsTimeout)
}
