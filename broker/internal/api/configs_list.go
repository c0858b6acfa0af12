package api

import (
	"context"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// listConfigResources lists the topics, the brokers, their loggers, and the groups that have overrides (KIP-1142).
// Ikada has no subscriptions to client metrics, which is all that version 0 can ask for.
func (h *configHandler) listConfigResources(_ context.Context, c *caller, request *kmsg.ListConfigResourcesRequest) *kmsg.ListConfigResourcesResponse {
	if err := c.authorize(opDescribeConfigs, auth.Cluster); err != nil {
		return &kmsg.ListConfigResourcesResponse{ErrorCode: kafkaerr.Code(err)}
	}
	response := kmsg.NewPtrListConfigResourcesResponse()
	for _, requested := range request.ResourceTypes {
		switch kmsg.ConfigResourceType(requested) {
		case kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeBrokerLogger,
			kmsg.ConfigResourceTypeClientMetrics, kmsg.ConfigResourceTypeGroupConfig:
		default:
			response.ErrorCode = kerr.UnsupportedVersion.Code
			return response
		}
	}
	wanted := func(kind kmsg.ConfigResourceType) bool {
		return request.Version >= 1 && (len(request.ResourceTypes) == 0 || slices.Contains(request.ResourceTypes, int8(kind)))
	}
	add := func(kind kmsg.ConfigResourceType, name string) {
		response.ConfigResources = append(response.ConfigResources, kmsg.ListConfigResourcesResponseConfigResource{Name: name, Type: int8(kind)})
	}
	image := h.image()
	for _, kind := range []kmsg.ConfigResourceType{kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeBrokerLogger} {
		for broker := range image.Brokers() {
			if broker.State != metadata.Fenced && wanted(kind) {
				add(kind, strconv.Itoa(int(broker.ID)))
			}
		}
	}
	if wanted(kmsg.ConfigResourceTypeTopic) {
		for topic := range image.Topics() {
			add(kmsg.ConfigResourceTypeTopic, topic.Name)
		}
	}
	if wanted(kmsg.ConfigResourceTypeGroupConfig) {
		for group := range image.ConfiguredGroups() {
			add(kmsg.ConfigResourceTypeGroupConfig, group.Resource.Name)
		}
	}
	return response
}
