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

	Rights        []string `json:"rights" enum:"describe,alter,describe-configs,alter-configs,create" doc:"What the caller may do on the cluster resource."`
	CreatesTopics bool     `json:"creates_topics" doc:"Whether the caller may create topics, perhaps only under some names."`
	Parts         []string `json:"parts" doc:"The pages of the console's menu that the caller may use."`
}

func (s *server) addSessionRoutes() {
	handle(s, route{method: http.MethodGet, path: "/session", id: "getSession", tag: "Session", summary: "Show who is logged in"},
		func(ctx context.Context, _ *operations.Cluster, _ *struct{}) (session, error) {
			caller := callerOf(ctx)
			current := session{
				Broker: s.Self, ClusterID: s.Cluster.Image().Cluster().ID,
				Rights: s.clusterRights(caller), CreatesTopics: s.mayCreateTopics(caller), Parts: s.usableParts(caller),
			}
			if principal := callerOf(ctx).Principal; principal != auth.Anonymous {
				current.User = new(auth.UserOf(principal))
			}
			if err := s.RefuseChanges(); err != nil {
				current.ReadOnly = new(problemOf(err).Detail)
			}
			return current, nil
		})
}
