package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// unregisterBroker never accepts a loss of records, since the request has no way to consent to one.
func (s *connection) unregisterBroker(ctx context.Context, request *kmsg.UnregisterBrokerRequest) *kmsg.UnregisterBrokerResponse {
	if err := s.authorize(opAlter, auth.Cluster); err != nil {
		return &kmsg.UnregisterBrokerResponse{ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)}
	}
	ctx, cancel := context.WithTimeout(ctx, controllerWait)
	defer cancel()
	err := s.Node.Controller().RemoveBroker(ctx, request.BrokerID, config.BalanceThrottle.Get(s.settings()), false)
	return &kmsg.UnregisterBrokerResponse{ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)}
}
