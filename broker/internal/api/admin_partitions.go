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
		return admin.Partitions{}, nil
	}
	sizes := h.controller.ReplicaSizes(ctx)
	// The controller may have recorded a silent broker's failure during the wait for it.
	asked := view.Image.Version()
	if view = h.view(); view.Image.Version() != asked {
		topics = visible(view.Image)
	}
	return view.Partitions(sizes, topics), nil
}
