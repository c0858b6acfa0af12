package decide

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// These limit the audit events that wait in the metadata, which they do only while the audit topic takes no writes.
const (
	// maxAuditBacklogBytes is where further changes of a kind are refused, since they could not be recorded.
	maxAuditBacklogBytes = 64 << 20
	// maxRefusalBacklogBytes is where the oldest refusals give way, so that a flood of them cannot grow the metadata.
	maxRefusalBacklogBytes = 1 << 20
)

// CheckAuditBacklog fails if no more events of a kind should be added to the metadata.
func CheckAuditBacklog(image *metadata.Image, kind audit.Kind) error {
	if image.AuditBacklog(kind).Bytes > maxAuditBacklogBytes {
		return kafkaerr.New(kerr.KafkaStorageError, "the change cannot be recorded: %d MiB of events wait for partition %d of the audit topic; "+
			"'ikada cluster health' says why it takes no writes", maxAuditBacklogBytes>>20, kind)
	}
	return nil
}

// AuditReport is the events that one broker has recorded by itself.
type AuditReport struct {
	Kind   audit.Kind    `cbor:"1,keyasint,omitempty"`
	Events []audit.Event `cbor:"2,keyasint"`
}

// ReportAudit adds a broker's events to the backlog.
func ReportAudit(d *Draft, report AuditReport) (None, error) {
	if err := checkAuditKind(d, report.Kind); err != nil {
		return None{}, err
	}
	if err := CheckAuditBacklog(d.image, report.Kind); err != nil {
		return None{}, err
	}
	d.writeAudit(report.Kind, report.Events, true)
	if backlog := d.image.AuditBacklog(report.Kind); report.Kind == audit.Refusals && backlog.Bytes > maxRefusalBacklogBytes {
		through := backlog.Removed
		for excess := backlog.Bytes - maxRefusalBacklogBytes; excess > 0; excess -= backlog.Entry(through).Event.Size() {
			through++
		}
		d.write(metadata.Record{AuditRemoval: &metadata.AuditRemoval{Kind: report.Kind, Through: through}})
	}
	return None{}, nil
}

// AuditChanges adds the events that describe the draft's own records.
func AuditChanges(d *Draft, events []audit.Event) { d.writeAudit(audit.Changes, events, false) }

func (d *Draft) writeAudit(kind audit.Kind, events []audit.Event, logged bool) {
	last, records := d.image.AuditBacklog(kind).Last, make([]metadata.Record, len(events))
	for i, event := range events {
		records[i].AuditEntry = &metadata.AuditEntry{Kind: kind, Sequence: last + 1 + int64(i), Event: event, Logged: logged}
	}
	d.write(records...)
}

// ConfirmAudit removes events from the backlog, once the leader of their partition has committed them there.
func ConfirmAudit(d *Draft, stored metadata.AuditRemoval) (None, error) {
	if err := checkAuditKind(d, stored.Kind); err != nil {
		return None{}, err
	}
	if backlog := d.image.AuditBacklog(stored.Kind); stored.Through > backlog.Removed && stored.Through <= backlog.Last {
		d.write(metadata.Record{AuditRemoval: &stored})
	}
	return None{}, nil
}

func checkAuditKind(d *Draft, kind audit.Kind) error {
	if !kind.Valid() {
		return kafkaerr.New(kerr.InvalidRequest, "there is no kind %d of audit event", int32(kind))
	}
	return RequireLevel(d.image, version.LevelAudit, "audit events")
}
