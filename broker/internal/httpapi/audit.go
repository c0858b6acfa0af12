package httpapi

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/trail"
)

// These are how long the trail is read before the rest counts as missing. A search may have to go through all of it.
const (
	latestEventsWait = 4 * time.Second
	eventSearchWait  = 8 * time.Second
)

type auditQuery struct {
	Kind     string `query:"kind" enum:"all,changes,offsets,refusals"`
	User     string `query:"user" doc:"A principal, with or without User: in front."`
	Resource string `query:"resource" doc:"A resource's name, TYPE:NAME, or TYPE: for all of a type."`
	Outcome  string `query:"outcome" enum:"succeeded,failed,denied,partial,unknown"`
	Since    string `query:"since" doc:"A time such as 2026-03-01T09:30:00Z, which is in UTC if it has no zone, or a time ago such as 15m or 7d."`
	Until    string `query:"until" doc:"The last time, in the same forms."`
	Limit    int    `query:"limit" default:"100" minimum:"1" maximum:"500" doc:"The most events of each kind, so that a flood of one hides no other."`
}

func (s *server) addAuditRoutes() {
	handle(s, route{
		method: http.MethodGet, path: "/audit", id: "listAuditEvents", tag: "Audit", summary: "Show who changed what, and who was refused",
		description: "With ACLs, this needs Read on the topic __ikada_audit.",
	}, listAuditEvents)
}

func listAuditEvents(ctx context.Context, c *operations.Cluster, in *auditQuery) (trail.Page, error) {
	kinds, err := audit.ParseKinds(in.Kind)
	if err != nil {
		return trail.Page{}, operations.Invalid("%v", err)
	}
	query := trail.Query{User: strings.TrimSpace(in.User), Resource: strings.TrimSpace(in.Resource), Outcome: in.Outcome, Since: in.Since, Until: in.Until}
	filter, err := query.Filter(time.Now().UTC(), "")
	if err != nil {
		return trail.Page{}, err
	}
	wait := eventSearchWait
	if filter == (audit.Filter{Since: filter.Since}) {
		wait = latestEventsWait
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	page, err := trail.Latest(ctx, c, filter, kinds, in.Limit)
	for i, warning := range page.Warnings {
		page.Warnings[i] = plainWords.Replace(warning)
	}
	return page, err
}
