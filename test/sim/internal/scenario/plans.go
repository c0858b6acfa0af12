//go:build sim

package scenario

import (
	"strings"
	"time"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/storage"
	"github.com/ikada-io/ikada/test/internal/workload"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

func drawPlan(w *world.World) world.Plan {
	plan := world.Plan{
		Brokers: world.OneOf(w, 3, 3, 3, 4, 4, 5), Disks: world.OneOf(w, 1, 2), MetadataDisk: w.Chance(0.25),
		Level:           world.OneOf[int32](w, 2, version.MaxLevel, version.MaxLevel, version.MaxLevel, version.MaxLevel),
		SnapshotEntries: world.OneOf[uint64](w, 0, 4, 4, 32), Secret: w.Chance(0.03),
		Latency:      world.OneOf(w, 100*time.Microsecond, time.Millisecond, 10*time.Millisecond),
		SyncLatency:  world.OneOf(w, 0, 500*time.Microsecond, 5*time.Millisecond, 20*time.Millisecond),
		PreemptEvery: world.OneOf[uint32](w, 0, 0, 8, 64), BacksOff: w.Chance(0.5),
		Stretch: world.OneOf(w, 2.0, 4, 8), Partitions: world.OneOf[int32](w, 1, 1, 2, 3),
		Racks: world.OneOf(w, 0, 0, 2, 3), Settings: map[string]string{}, Storage: drawStorage(w),
	}
	for _, setting := range []struct {
		name   string
		values []string
	}{
		{"replica.lag.time.max.ms", []string{"2000", "5000", "30000"}},
		{"replica.fetch.max.bytes", []string{"700", "1048576"}},
		{"replica.alter.log.dirs.io.max.bytes.per.second", []string{"20000", "1000000000"}},
		{"num.replica.fetchers", []string{"1", "1", "2"}},
		{"log.roll.ms", []string{"800", "4000", "604800000"}},
		{"log.index.interval.bytes", []string{"300", "4096"}},
		{"log.cleaner.delete.retention.ms", []string{"500", "4000"}},
		{"leader.imbalance.check.interval.seconds", []string{"3", "300"}},
		{"offsets.topic.num.partitions", []string{"1", "2"}},
		{"transaction.state.log.num.partitions", []string{"1", "2"}},
	} {
		plan.Settings[setting.name] = world.OneOf(w, setting.values...)
	}
	if plan.Brokers == 5 && w.Chance(0.5) {
		plan.Settings["cluster.voters"] = "5"
	}
	names := workload.NamesAt(plan.Level)
	for _, i := range w.Random.Perm(len(names))[:2+w.Random.IntN(5)] {
		plan.Clients = append(plan.Clients, names[i])
		if strings.HasSuffix(names[i], "-2") {
			plan.Partitions = max(plan.Partitions, 2) // Each member of a group needs a partition.
		}
	}
	return plan
}

// scrubPause stands in for the hours after which the scrubber finds damage that nobody reads.
const scrubPause = 8 * time.Second

// drawStorage often makes the limits so small that journals grow, reuse their files and are bypassed, logs take
// checkpoints, alone or in bulk, and files are closed between a write and its sync.
func drawStorage(w *world.World) storage.Tuning {
	tuning := storage.Tuning{ScrubPause: scrubPause, CheckpointBytes: world.OneOf[int64](w, 0, 0, 4<<10), OpenFiles: world.OneOf(w, 0, 0, 4)}
	tuning.BulkLogs = world.OneOf(w, 0, 1)
	if limits := &tuning.Journal; w.Chance(0.75) {
		limits.BypassBytes, limits.GroupBytes = world.OneOf(w, 150, 400, 4<<10), 16<<10
		limits.FileBytes, limits.BacklogBytes = world.OneOf[int64](w, 64<<10, 256<<10), world.OneOf[int64](w, 128<<10, 1<<20)
	}
	return tuning
}
