package httpapi

import (
	"context"
	"net/http"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/operations"
)

// session tells a caller who they are, and what this port lets them do.
type session struct {
	User      *string `json:"user" doc:"Null if the port needs no login."`
	Broker    int32   `json:"broker" doc:"The broker that answers."`
	ClusterID string  `json:"cluster_id"`
	ReadOnly  *string `json:"read_only" doc:"Why nothing can be changed over HTTP, or null."`
}

func (s *server) addSessionRoutes() {
	handle(s, route{method: http.MethodGet, path: "/session", id: "getSession", tag: "Session", summary: "Show who is logged in"},
		func(ctx context.Context, _ *operations.Cluster, _ *struct{}) (session, error) {
			current := session{Broker: s.Self, ClusterID: s.Cluster.Image().Cluster().ID}
			if principal := callerOf(ctx).Principal; principal != auth.Anonymous {
				current.User = new(auth.UserOf(principal))
			}
			if err := s.RefuseChanges(); err != nil {
				current.ReadOnly = new(problemOf(err).Detail)
			}
			return current, nil
		})
}
