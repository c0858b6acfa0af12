package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/metadata"
)

func (s *connection) offsetFetch(ctx context.Context, request *kmsg.OffsetFetchRequest) *kmsg.OffsetFetchResponse {
	return s.Groups.OffsetFetch(ctx, request, group.OffsetAuthorizer{
		Group: func(id string) error { return s.authorize(opDescribe, auth.Group(id)) },
		Topic: func(name string, id metadata.TopicID) error {
			return s.authorizeTopic(opDescribe, name, id, request.Version >= firstOffsetsByID)
		},
		Hides: s.hidesTopic,
	})
}
