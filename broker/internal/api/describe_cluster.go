package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

const brokerEndpoints, controllerEndpoints = 1, 2

func (s *connection) describeCluster(_ context.Context, request *kmsg.DescribeClusterRequest) *kmsg.DescribeClusterResponse {
	response := kmsg.NewPtrDescribeClusterResponse()
	if request.Version >= 1 && request.EndpointType != brokerEndpoints {
		err := kafkaerr.New(kerr.UnsupportedEndpointType, "there are no endpoints of type %d", request.EndpointType)
		if request.EndpointType == controllerEndpoints {
			err = kafkaerr.New(kerr.MismatchedEndpointType, "controllers have no endpoints of their own; every broker takes admin requests")
		}
		response.ErrorCode, response.ErrorMessage = err.Code, kafkaerr.Message(err)
		return response
	}
	image := s.Node.Image()
	response.ClusterID, response.ControllerID = image.Cluster().ID, s.controllerID(image)
	if request.IncludeClusterAuthorizedOperations {
		response.ClusterAuthorizedOperations = s.clusterOperations()
	}
	for broker := range image.Brokers() {
		fenced := broker.State == metadata.Fenced
		if at, ok := broker.Endpoint(s.client.Listener); ok && (!fenced || request.IncludeFencedBrokers) {
			response.Brokers = append(response.Brokers,
				kmsg.DescribeClusterResponseBroker{NodeID: broker.ID, Host: at.Host, Port: at.Port, Rack: nullable(broker.Rack), IsFenced: fenced})
		}
	}
	return response
}
