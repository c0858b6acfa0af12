package web

import (
	"slices"
	"strings"
	"time"

	"github.com/ikada-io/ikada/internal/audit"
)

// maxDetails is how many of an event's changes its row lists.
const maxDetails = 20

// auditRow is an event as the page shows it.
type auditRow struct {
	audit.Event
	Tone    string
	Phrases []string
}

// auditTrail shows the latest events of each kind, newest first.
func (v *pageRequest) auditTrail() (any, error) {
	filter := audit.Filter{User: strings.TrimSpace(v.Query.Get("user")), Resource: strings.TrimSpace(v.Query.Get("resource"))}
	hours, err := v.number("hours")
	if err != nil {
		return nil, err
	}
	if now := time.Now(); hours >= 0 && hours < now.Unix()/3600 {
		filter.Since = audit.At(now.Add(-time.Duration(hours) * time.Hour))
	}
	kinds, err := audit.ParseKinds(v.Query.Get("kind"))
	if err != nil {
		return nil, badQuery{err}
	}
	if filter, err = filter.Normalized(); err != nil {
		return nil, badQuery{err}
	}
	trail, err := v.ikada.Audit(v.ctx, filter, kinds, rowsPerPage)
	v.Errors = append(v.Errors, trail.Problems...)
	page := struct {
		Rows []auditRow
		More bool
	}{More: trail.More}
	for _, event := range slices.Backward(trail.Events) {
		row := auditRow{Event: event, Tone: "warning"}
		switch event.Outcome {
		case audit.Succeeded:
			row.Tone = "good"
		case audit.Denied, audit.Failed:
			row.Tone = "bad"
		}
		for _, phrase := range event.FirstDetails(maxDetails) {
			row.Phrases = append(row.Phrases, cutSentence(phrase))
		}
		page.Rows = append(page.Rows, row)
	}
	return page, err
}

func (s *handler) collectAudit(out series) {
	stats := s.Audit.Stats()
	out.counter("audit_refusals", "Denials, and failed logins and changes, on this broker.", stats.Denied, "outcome", audit.Denied)
	out.counter("audit_refusals", "", stats.Failed, "outcome", audit.Failed)
	out.gauge("audit_unsent_events", "Audit events that wait on this broker for the controller.", int64(stats.Unsent))
	for kind := range audit.Kinds {
		out.gauge("audit_backlog_bytes", "Audit events that wait in the metadata for the audit topic.", int64(s.Node.Image().AuditBacklog(kind).Bytes), "kind", kind.String())
	}
}
