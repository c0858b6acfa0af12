package api

import (
	"context"
	"slices"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/metadata"
)

// partitions needs no right on the cluster, because it covers only topics that the caller may describe.
func (h *adminHandler) partitions(ctx context.Context, c *caller, query admin.PartitionsQuery) (admin.Partitions, error) {
	slices.Sort(query.Topics)
	visible := func(image *metadata.Image) (topics []*metadata.Topic) {
		for topic := range image.Topics() {
			if _, named := slices.BinarySearch(query.Topics, topic.Name); (named || len(query.Topics) == 0) && c.may(opDescribe, auth.Topic(topic.Name)) {
				topics = append(topics, topic)
			}
		}
		return topics
	}
	view := h.view()
	topics := visible(view.Image)
	if len(topics) == 0 {
		return view.Partitions(nil, nil), nil
	}
	sizes := h.controller.ReplicaSizes(ctx)
	// The controller may have recorded a silent broker's failure during the wait for it.
	asked := view.Image.Version()
	if view = h.view(); view.Image.Version() != asked {
		topics = visible(view.Image)
	}
	// Kafka tells sizes only in DescribeLogDirs, which takes this right. Who has answered is all that the others learn.
	hidden := !c.may(opDescribe, auth.Cluster)
	if hidden {
		for _, own := range sizes {
			clear(own)
		}
	}
	described := view.Partitions(sizes, topics)
	described.SizesHidden = hidden
	return described, nil
}
