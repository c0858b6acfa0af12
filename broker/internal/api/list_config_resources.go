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

// listConfigResources has nothing to list of the types that have no settings here. Version 0 asks
// for one of those, client metrics.
func (s *connection) listConfigResources(_ context.Context, request *kmsg.ListConfigResourcesRequest) *kmsg.ListConfigResourcesResponse {
	if err := s.authorize(opDescribeConfigs, auth.Cluster); err != nil {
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
	image := s.Node.Image()
	if wanted(kmsg.ConfigResourceTypeBroker) {
		for broker := range image.Brokers() {
			if broker.State != metadata.Fenced {
				add(kmsg.ConfigResourceTypeBroker, strconv.Itoa(int(broker.ID)))
			}
		}
	}
	if wanted(kmsg.ConfigResourceTypeTopic) {
		for topic := range image.Topics() {
			add(kmsg.ConfigResourceTypeTopic, topic.Name)
		}
	}
	return response
}
