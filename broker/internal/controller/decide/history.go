package decide

import (
	"slices"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// WithControllerTerm adds the controller's term to the history, with the first records that it proposes.
func WithControllerTerm(base *metadata.Image, id uint64, records []metadata.Record) []metadata.Record {
	terms := base.History().Terms
	if base.Cluster().Level < version.LevelMetadataHistory || len(terms) > 0 && terms[len(terms)-1].ID == id {
		return records
	}
	return append(slices.Clip(records), metadata.Record{ControllerTerm: &metadata.ControllerTerm{ID: id, Start: base.Version() + 1}})
}

// RecordAppliedVersion records how far a process that is being fenced had applied the log, by its last heartbeat.
func RecordAppliedVersion(d *Draft, p BrokerIDAndEpoch, incarnation string, applied uint64) {
	if !d.isCurrent(p) || d.image.Cluster().Level < version.LevelMetadataHistory {
		return
	}
	if broker := *d.image.Broker(p.Broker); broker.Incarnation == incarnation && broker.AppliedVersion < applied {
		broker.AppliedVersion = applied
		d.write(metadata.Record{Broker: &broker})
	}
}
