package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/refusal"
)

// describeClientQuotas finds none, as none can be set. kafka-configs asks before it describes a user.
func (s *session) describeClientQuotas(context.Context, *kmsg.DescribeClientQuotasRequest) *kmsg.DescribeClientQuotasResponse {
	if err := s.authorize(opDescribeConfigs, auth.Cluster); err != nil {
		return &kmsg.DescribeClientQuotasResponse{ErrorCode: refusal.Code(err), ErrorMessage: refusal.Message(err)}
	}
	return &kmsg.DescribeClientQuotasResponse{Entries: []kmsg.DescribeClientQuotasResponseEntry{}}
}
