package coordinator

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ikada-io/ikada/internal/admin"
)

// Problems has one entry if this broker, whose ID is self, has failed to load any of the partitions that it leads.
func (r *Runtime[M]) Problems(self int32) []admin.Problem {
	failures := map[int32]error{}
	r.mu.RLock()
	for partition, s := range r.shards {
		if failure := s.loadFailure.Load(); failure != nil {
			failures[partition] = *failure
		}
	}
	r.mu.RUnlock()
	if len(failures) == 0 {
		return nil
	}
	first := slices.Min(slices.Collect(maps.Keys(failures)))
	return []admin.Problem{{
		What: fmt.Sprintf("broker %d cannot load %d partition(s) of %s, so their clients get COORDINATOR_LOAD_IN_PROGRESS (first: partition %d: %v)",
			self, len(failures), r.options.Topic, first, failures[first]),
		Advice: "the broker keeps trying; mend the disk or the corrupt log if one is reported too, " +
			"and if a record is unknown to this release, run the release that wrote it",
	}}
}
