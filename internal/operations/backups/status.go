package backups

import (
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// Status is admin.BackupStatus as the JSON API gives it, with null for what is not known.
type Status struct {
	State           string   `json:"state" enum:"off,ok,unhealthy,unknown"`
	Store           string   `json:"store" doc:"The URL of the cluster's own store. It is empty if there is none."`
	Active          bool     `json:"active" doc:"Whether the cluster writes to the store."`
	IntervalSeconds float64  `json:"interval_seconds" doc:"The lag that the cluster aims to stay below."`
	SnapshotAt      *int64   `json:"snapshot_ms" doc:"When the newest snapshot was taken. An idle cluster takes none, so an old one is no fault."`
	Keys            []string `json:"keys" doc:"The IDs of the keys that open that snapshot."`
	LagSeconds      *float64 `json:"lag_seconds" doc:"The age of the oldest thing that a restore may not bring back."`
	Slowest         string   `json:"slowest,omitempty" doc:"What that is."`
	Behind          *int     `json:"behind" doc:"How many partitions have records that a restore would not bring back yet."`
	Failures        *int64   `json:"failures" doc:"Failed uploads and downloads since the brokers started."`
	Failure         string   `json:"failure,omitempty" doc:"Why some partition's work fails now."`

	Problems    []admin.Problem       `json:"problems"`
	OptedOut    []string              `json:"opted_out" doc:"The topics whose records are not backed up."`
	Deleted     []admin.DeletedBackup `json:"deleted" doc:"The deleted topics that the store still has. One without a name cannot be restored."`
	Restoring   []admin.TopicCopies   `json:"restoring" doc:"The topics with partitions that serve no clients yet."`
	OtherStores []admin.TopicCopies   `json:"other_stores" doc:"The topics that still need an earlier store."`
	SetAside    []admin.TopicCopies   `json:"set_aside" doc:"The topics with a copy of records that their logs have lost."`
	Warnings    []string              `json:"warnings"`
}

// StatusOf describes a broker's status. stale means that the broker knows of no controller.
func StatusOf(s admin.BackupStatus, stale bool) Status {
	status := Status{
		State: "off", Store: s.Store, Active: s.Active, IntervalSeconds: s.IntervalSeconds, Keys: s.Keys, Failure: operations.Cut(s.Failure, operations.MaxSentenceLength),
		OptedOut: s.OptedOut, Deleted: s.Deleted, Restoring: s.Restoring, OtherStores: s.OtherStores, SetAside: s.SetAside,
	}
	for _, problem := range s.Problems {
		status.Problems = append(status.Problems, admin.Problem{What: operations.Cut(problem.What, operations.MaxSentenceLength), Advice: problem.Advice})
	}
	if s.SnapshotAt != 0 {
		status.SnapshotAt = &s.SnapshotAt
	}
	if s.Unanswered == 0 && !stale {
		status.Failures = &s.Failures
		if s.Active {
			status.LagSeconds, status.Slowest, status.Behind = &s.LagSeconds, s.Slowest, &s.Behind
		}
	}
	switch {
	case s.Store == "" && len(s.Problems) == s.Unanswered: // A silent broker is no problem of a backup that does not exist.
		status.Problems = nil
	case len(s.Problems) > 0:
		status.State = "unhealthy"
	case s.Active && stale:
		status.State = "unknown"
	case s.Active:
		status.State = "ok"
	}
	// The keys and the deleted topics both come from the controller's copy of the newest snapshot.
	if s.SnapshotAt != 0 && len(s.Keys) == 0 {
		status.Warnings = []string{"the deleted topics are not known, because no controller has reported on the newest snapshot"}
	}
	return status
}
