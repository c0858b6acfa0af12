package web

import "github.com/ikada-io/ikada/internal/audit"

func (s *handler) collectAudit(out series) {
	stats := s.Audit.Stats()
	out.counter("audit_refusals", "Denials, and failed logins and changes, on this broker.", stats.Denied, "outcome", audit.Denied)
	out.counter("audit_refusals", "", stats.Failed, "outcome", audit.Failed)
	out.gauge("audit_unsent_events", "Audit events that wait on this broker for the controller.", int64(stats.Unsent))
	for kind := range audit.Kinds {
		out.gauge("audit_backlog_bytes", "Audit events that wait in the metadata for the audit topic.", int64(s.Node.Image().AuditBacklog(kind).Bytes), "kind", kind.String())
	}
}
