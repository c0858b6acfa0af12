//go:build sim

package scenario

import (
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
	"github.com/ikada-io/ikada/test/internal/history"
	"github.com/ikada-io/ikada/test/internal/segments"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

const (
	topicName = "orders"
	// patience is how long a script waits for any one step.
	patience = 30 * time.Second
	// wholeISR is the state in which a script starts.
	wholeISR = "leader 4 isr [4 5 6] eligible []"
)

var (
	voters, replicas = []int32{1, 2, 3}, []int32{4, 5, 6}
	partitionName    = history.Partition{Topic: topicName}
	neverFlush       = fmt.Sprint(int64(math.MaxInt64))
)

// setup is how a script's cluster and topic differ from the usual.
type setup struct {
	// suffix is added to the script's name.
	suffix  string
	configs map[string]string
	plan    func(*world.Plan)
}

var (
	usual = setup{}
	// unsynced has a topic that loses its latest records in a power cut.
	unsynced = setup{configs: map[string]string{"flush.messages": neverFlush}}
	// withoutJournal has a cluster at the last level that has no journal.
	withoutJournal = setup{plan: func(p *world.Plan) { p.Level = version.LevelJournal - 1 }}
	// compacting has a topic whose tombstones and markers are cleaned away within seconds.
	compacting = setup{configs: map[string]string{
		"cleanup.policy": "compact", "delete.retention.ms": "500", "min.cleanable.dirty.ratio": "0", "segment.ms": "800",
	}}
)

func (s setup) with(key, value string) setup {
	configs := map[string]string{}
	maps.Copy(configs, s.configs)
	configs[key], s.configs = value, configs
	return s
}

// alsoUnsynced plays a script both with the default of flush.messages and with Kafka's.
func (s setup) alsoUnsynced() []setup {
	other := s.with("flush.messages", neverFlush)
	other.suffix = "-unsynced"
	return []setup{s, other}
}

// alsoWithoutJournal plays a script both with and without the journal.
func (s setup) alsoWithoutJournal() []setup {
	other := s
	other.suffix, other.plan = "-without-journal", withoutJournal.plan
	return []setup{s, other}
}

func (s setup) only() []setup { return []setup{s} }

// A stage is what a script plays on. The brokers 1 to 3 are the voters, and 4 to 6 hold one partition, led by 4.
// A script can so harm every replica and still have a controller. The checks of a random run apply too.
type stage struct {
	*world.World
	*clients
	admin *kgo.Client
	key   metadata.TopicIDPartition
	// restarts holds what ends each reason for which a broker is kept down.
	restarts map[int32][]func()
}

func newStage(w *world.World, given setup) *stage {
	plan := world.Plan{
		Brokers: len(voters), Disks: 1, Level: version.MaxLevel,
		Latency:      world.OneOf(w, 100*time.Microsecond, time.Millisecond),
		SyncLatency:  world.OneOf(w, 0, 500*time.Microsecond, 2*time.Millisecond),
		PreemptEvery: world.OneOf[uint32](w, 0, 8, 64),
		Settings: map[string]string{
			"replica.lag.time.max.ms": "2000", "replica.fetch.max.bytes": "700", "auto.leader.rebalance.enable": "false",
			"transaction.state.log.num.partitions": "1",
		},
	}
	if given.plan != nil {
		given.plan(&plan)
	}
	w.Start(plan)
	w.AwaitWhole()
	for range replicas {
		w.AddMachine()
	}
	w.AwaitWhole()
	s := &stage{World: w, clients: newClients(w), admin: w.NewClient("admin", waitsLong...), restarts: map[int32][]func(){}}
	s.createTopic(given.configs)
	s.reaches(wholeISR)
	s.until("each replica has its log", func() bool { return s.logOn(4) != nil && s.logOn(5) != nil && s.logOn(6) != nil })
	return s
}

func (s *stage) require(holds bool, format string, arguments ...any) {
	s.Require(holds, "the script's expectation is not met", format, arguments...)
}

func (s *stage) until(what string, holds func() bool) {
	s.Await("the script does not get on", patience, func() string {
		if holds() {
			return ""
		}
		return fmt.Sprintf("it still waits until %s, with %s", what, s.state())
	})
	s.Note("SCRIPT %s", what)
}

// throughout requires a condition to hold for some time.
func (s *stage) throughout(length time.Duration, what string, holds func() bool) {
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		s.require(holds(), "it is not true that %s, with %s", what, s.state())
	}
}

func (s *stage) partition() *metadata.Partition { return s.Image().Partition(s.key) }

// partitionOn returns the partition as a broker knows it.
func (s *stage) partitionOn(id int32) *metadata.Partition {
	return s.parts(id).Image().Partition(s.key)
}

func (s *stage) state() string {
	p := s.partition()
	if p == nil {
		return "no partition"
	}
	return fmt.Sprintf("leader %d isr %v eligible %v", p.Leader, slices.Sorted(slices.Values(p.ISR)), slices.Sorted(slices.Values(p.ELR)))
}

func (s *stage) reaches(state string) { s.until(state, func() bool { return s.state() == state }) }

func (s *stage) stays(state string, length time.Duration) {
	s.throughout(length, "it has "+state, func() bool { return s.state() == state })
}

func (s *stage) awaitAllInSync() {
	s.until("all are in sync", func() bool { return len(s.partition().ISR) == len(replicas) })
}

// logOn returns the log of a broker that runs, or nil if it has none.
func (s *stage) logOn(id int32) *storage.Log {
	for _, log := range s.parts(id).Logs().Logs() {
		if log.ID().TopicID == s.key.Topic {
			return log
		}
	}
	return nil
}

func (s *stage) disk(id int32) *world.Disk { return s.Machine(id).Disks[0] }

func (s *stage) logDir(id int32) string {
	return filepath.Join(s.disk(id).Dir(), partitionName.String())
}

// stored returns the offsets of the records and markers in a replica's files, below an offset.
func (s *stage) stored(id int32, below int64) (offsets []int64) {
	entries, err := segments.Entries(s.disk(id).FS, s.logDir(id), below)
	s.require(err == nil, "broker %d: %v", id, err)
	for _, entry := range entries {
		offsets = append(offsets, entry.Offset)
	}
	return offsets
}

func (s *stage) requireStored(id int32, below int64, wanted ...int64) {
	found := s.stored(id, below)
	s.require(slices.Equal(found, wanted), "below offset %d, broker %d has %v instead of %v", below, id, found, wanted)
}
