package controller

import (
	"slices"

	"github.com/ikada-io/ikada/metadata"
)

const historyLevel = 3

// withTerm adds the controller's term to the history, with the first records that it proposes.
func withTerm(base *metadata.Image, id uint64, records []metadata.Record) []metadata.Record {
	terms := base.History().Terms
	if base.Cluster().Level < historyLevel || len(terms) > 0 && terms[len(terms)-1].ID == id {
		return records
	}
	return append(slices.Clip(records), metadata.Record{Term: &metadata.Term{ID: id, Start: base.Version() + 1}})
}
