//go:build sim

package world

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"hash/fnv"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/ikada-io/ikada/test/internal/checker"
	"github.com/ikada-io/ikada/test/internal/history"
	"github.com/ikada-io/ikada/test/sim/internal/result"
	"github.com/ikada-io/ikada/test/sim/internal/sched"
)

// report prints the readable history, gives the events to the checker, and ends the run. It does the same
// work whether or not anyone reads its output, since any difference could change the run.
type report struct {
	dir string
	// prefix marks the lines of a second cluster.
	prefix  string
	began   time.Time
	digest  hash.Hash64
	counts  map[string]int
	checker *checker.Checker
	events  []history.Event
	// brokersOnly means that the checker hears nothing of the clients.
	brokersOnly bool
	// badChecksums is described at Disk.NoteDamageInUse.
	badChecksums bool
	// electionInDoubt means that a controller was elected while a voter was forgetful, since the cluster was last whole.
	// entriesForgotten means that such a controller lacked committed entries.
	electionInDoubt, entriesForgotten bool
	// discarded names the partitions of which a follower has discarded its log after failed reads, since then.
	discarded []string
}

func newReport(dir string, c *checker.Checker) *report {
	return &report{dir: dir, began: time.Now(), digest: fnv.New64a(), counts: map[string]int{}, checker: c}
}

// newSecond returns the report of a second cluster, which shares the readable history and the counts.
func (r *report) newSecond() *report {
	return &report{dir: r.dir, prefix: "second cluster: ", began: r.began, digest: r.digest, counts: r.counts, checker: checker.New(), brokersOnly: true}
}

// Note adds a line to the readable history.
func (r *report) Note(format string, arguments ...any) {
	line := fmt.Appendf(nil, "%10.6f %s%s\n", time.Since(r.began).Seconds(), r.prefix, fmt.Sprintf(format, arguments...))
	_, _ = r.digest.Write(line)
	_, _ = os.Stdout.Write(line)
}

// Count counts something that has happened, for the table of -sim.counts.
func (r *report) Count(what string) { r.counts[what]++ }

// Add implements history.Sink. The first violation ends the run.
func (r *report) Add(e history.Event) {
	defer sched.Enter(sched.Current())
	sched.Enter(0) // The checker must not be preempted.
	e.Time = time.Now().UTC()
	if r.badChecksums && e.Kind == history.Problem && strings.Contains(e.Detail, "calculated crc") {
		e.Kind = history.Error
	}
	if e.Kind == history.Error {
		r.Note("%s: %s", e.Client, e.Detail)
	}
	r.events = append(r.events, e)
	if r.checker.Add(e); r.checker.Failed() {
		r.exit()
	}
}

// Fail ends the run with a violation. Its name is the same for all failures of one kind.
func (r *report) Fail(violation, format string, arguments ...any) {
	r.Add(history.Event{Kind: history.Problem, Name: violation, Detail: fmt.Sprintf(format, arguments...)})
}

// Require calls Fail unless the condition holds.
func (r *report) Require(holds bool, violation, format string, arguments ...any) {
	if !holds {
		r.Fail(violation, format, arguments...)
	}
}

// exit prints the result and ends the program.
func (r *report) exit() {
	found := r.checker.Report()
	if !r.checker.Failed() && !r.brokersOnly {
		found = r.checker.Finish()
	}
	outcome := result.Result{Digest: fmt.Sprintf("%016x%016x", r.digest.Sum64(), sched.State()), Simulated: time.Since(r.began), Counts: r.counts}
	for name, count := range found.Counts {
		outcome.Counts["operation: "+name] = count
	}
	for name, count := range found.Faults {
		outcome.Counts["fault: "+name] = count
	}
	// Unlike the rounds of the fault test, the faults here overlap without a pause, and may keep a client out throughout.
	if _, little := found.Violations[checker.LittleProgress]; little {
		outcome.Counts["a client achieves little under the faults"] = 1
		delete(found.Violations, checker.LittleProgress)
	}
	if r.isExcusedSplit(found) {
		r.Note("the run ends early, because a copy of a voter has split the cluster")
		outcome.Counts[excusedSplit], found.Violations = 1, nil
	}
	if r.isExcusedLoss(found) {
		r.Note("the run ends early, because faults have taken a record from two replicas")
		outcome.Counts[excusedLoss], found.Violations = 1, nil
	}
	if stuck, only := found.Violations["the cluster does not heal"]; only && len(found.Violations) == 1 && strings.Contains(stuck.Examples[0], unnoticedFlip) {
		outcome.Counts[result.Excused+"a bit outside the checksum is flipped, and log.state is lost"], found.Violations = 1, nil
	}
	for _, anomaly := range slices.Sorted(maps.Keys(found.Violations)) {
		for _, example := range found.Violations[anomaly].Examples {
			r.Note("VIOLATION %s: %s", anomaly, example)
		}
		if outcome.Violation == "" {
			outcome.Violation, _, _ = strings.Cut(fmt.Sprintf("%s: %s", anomaly, found.Violations[anomaly].Examples[0]), "\n")
		}
	}
	if outcome.Violation != "" {
		if err := r.saveFiles(); err != nil {
			r.Note("cannot save the files of this run: %v", err)
		}
	}
	line, _ := json.Marshal(outcome) // It holds only text and numbers.
	fmt.Printf("%s%s\n", result.Prefix, line)
	os.Exit(0)
}

// saveFiles writes the checker's events, and the stack of every goroutine.
func (r *report) saveFiles() error {
	var events bytes.Buffer
	for _, e := range r.events {
		if err := json.NewEncoder(&events).Encode(e); err != nil {
			return err
		}
	}
	stacks := make([]byte, 32<<20)
	stacks = stacks[:runtime.Stack(stacks, true)]
	return errors.Join(
		os.MkdirAll(r.dir, 0o700),
		os.WriteFile(filepath.Join(r.dir, "events.jsonl"), events.Bytes(), 0o600),
		os.WriteFile(filepath.Join(r.dir, "goroutines.txt"), stacks, 0o600),
	)
}
