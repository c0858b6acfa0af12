//go:build sim

package storage

import (
	"time"

	"github.com/ikada-io/ikada/storage/internal/journal"
)

// Tuning lowers limits that test/sim would otherwise never reach. A zero field keeps its default.
type Tuning struct {
	Journal         journal.Limits
	CheckpointBytes int64
	OpenFiles       int
	BulkLogs        int
	ScrubPause      time.Duration
}

// Apply sets the options that no setting does.
func (t Tuning) Apply(o *Options) {
	o.journalLimits, o.checkpointBytes, o.maxOpenFiles, o.scrubPause = t.Journal, t.CheckpointBytes, t.OpenFiles, t.ScrubPause
	o.bulkLogs = t.BulkLogs
}
