package decide

import (
	"slices"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// WithControllerTerm adds a metadata.ControllerTerm to a controller's proposal, unless the history in
// base already ends with its term. id identifies the term.
func WithControllerTerm(base *metadata.Image, id uint64, records []metadata.Record) []metadata.Record {
	terms := base.History().Terms
	if base.Cluster().Level < version.LevelMetadataHistory || len(terms) > 0 && terms[len(terms)-1].ID == id {
		return records
	}
	return append(slices.Clip(records), metadata.Record{ControllerTerm: &metadata.ControllerTerm{ID: id, Start: base.Version() + 1}})
}

// RecordAppliedVersion stores the metadata version that a broker process had applied according to its
// last heartbeat. It is called when the broker is fenced, for metadata.StartHistory.IsOlderCopy.
func RecordAppliedVersion(d *Draft, p BrokerIDAndEpoch, incarnation string, applied uint64) {
	if !d.isCurrent(p) || d.image.Cluster().Level < version.LevelMetadataHistory {
		return
	}
	if broker := *d.image.Broker(p.Broker); broker.Incarnation == incarnation && broker.AppliedVersion < applied {
		broker.AppliedVersion = applied
		d.write(metadata.Record{Broker: &broker})
	}
}
