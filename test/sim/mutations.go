package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/test/sim/internal/overlay"
	"github.com/ikada-io/ikada/test/sim/internal/patterns"
)

// A mutation takes one safety rule out of the broker, to show that the simulation would notice.
type mutation struct {
	name string
	edit overlay.Edit
}

func mutate(name, file, old, replacement string) mutation {
	return mutation{name, overlay.Edit{File: file, Old: old, New: replacement}}
}

var mutations = []mutation{
	mutate("raft-ignores-failed-writes", "raftfsm/internal/store/halt.go", "return h.check(change())", "_ = change(); return nil"),
	mutate("raft-forgets-term-and-vote", "raftfsm/internal/store/raft.go", "func (s *raftStable) GetUint64(key []byte) (uint64, error) {",
		"func (s *raftStable) GetUint64(key []byte) (uint64, error) { if true { return 0, nil };"),

	mutate("isr-commits-below-minimum", "replication/internal/isr/tracker.go", "if !t.MeetsMinISR() {", "if false {"),
	mutate("isr-ignores-proposed-members", "replication/internal/isr/tracker.go",
		"f.end < lowest && t.InMaximalISR(f.id)", "f.end < lowest && slices.Contains(t.partition.ISR, f.id)"),

	mutate("follower-serves-uncommitted", "replication/follower_read.go",
		"consume(offset, r.HighWatermark(),", "consume(offset, r.Partition().LogEndOffset(),"),

	mutate("journal-is-not-synced", "storage/internal/journal/writer.go", "return f.open.Sync()", "return nil"),
	mutate("journal-reuses-needed-files", "storage/internal/journal/writer.go", "f.addPin(p.stream, p.sequence)", ""),

	mutate("coordinator-answers-before-commit", "broker/internal/coordinator/shard.go",
		"return ClientError(s.log.AwaitHighWatermark(ctx, end))", "return ClientError(s.log.AwaitHighWatermark(ctx, 0))"),
	mutate("coordinator-repeats-markers", "storage/internal/producers/transactions.go",
		"m != nil && b.MaxTimestamp() <= m.Timestamp", "false"),

	mutate("share-answers-before-write", "broker/internal/share/request.go", "g.markDirty(p)\n\tg.acquirable.Raise()", "if true { return nil }"),
	mutate("share-drops-released-records", "broker/internal/share/inflight/acknowledge.go", "r.release(rules)", "r.State = finished"),
	mutate("share-drops-unlocked-records", "broker/internal/share/inflight/partition.go", "r.release(rules)", "r.State = finished"),

	mutate("link-skips-the-comparison", "broker/internal/link/copy.go",
		"p.comparing = p.next > p.leader.LogStartOffset();", "p.comparing = false;"),
	mutate("link-leaves-transactions-open", "broker/internal/link/supervisor.go", "p.leader.AbortMirrored() != nil", "false"),
	mutate("link-ignores-missed-tombstones", "broker/internal/link/copy.go", "if err := f.checkTombstones(p, data); err != nil {", "if err := error(nil); err != nil {"),

	mutate("store-deletes-before-the-snapshot", "broker/internal/remote/garbage.go", "r.p.garbage[ready].version <= r.store.SnapshotVersion;", "true;"),
	mutate("store-sweeps-nothing", "broker/internal/remote/garbage.go", "&& !needed[e.Name] {", "&& false {"),
	mutate("store-omits-aborted-transactions", "broker/internal/remote/upload.go", "err == nil && len(aborted) > 0 {", "err == nil && len(aborted) < 0 {"),
	mutate("backup-leaves-markers-behind", "broker/internal/backup/tasks.go", "failure = s.awaitMarkers(ctx, image)", ""),

	mutate("identity-trusts-a-new-node", "broker/internal/controller/decide/restart.go",
		"case own == nil:\n\t\t\td.removeFromISRAndELR(c, id, lastLedEpoch(c.old))", "case own == nil:\n\t\t\tc.leaveISR(id)"),
	mutate("identity-trusts-an-older-copy", "metadata/broker.go", "case b == nil || b.MaxLevel < version.LevelStartHistory ||",
		"case true || b.MaxLevel < version.LevelStartHistory ||"),
}

// catchMutations builds the broker with each mutation in turn, and runs seeds until one fails.
func catchMutations(ctx context.Context, o options) error {
	var names, missed []string
	for _, m := range mutations {
		names = append(names, m.name)
	}
	names, err := patterns.Select(o.mutations, names)
	if err != nil {
		return fmt.Errorf("-sim.mutate: %w", err)
	}
	original, err := buildWorker(ctx, false)
	if err != nil {
		return err
	}
	defer original.remove()
	for _, m := range mutations {
		if !slices.Contains(names, m.name) {
			continue
		}
		mutated, err := buildWorker(ctx, false, m.edit)
		if err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
		caught, err := m.catch(ctx, mutated, original, o)
		mutated.remove()
		if err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
		if !caught {
			missed = append(missed, m.name)
		}
	}
	if len(missed) > 0 {
		return fmt.Errorf("no seed fails only with %s", strings.Join(missed, ", "))
	}
	return nil
}

// catch prints the first seed that fails with the mutation. That shows something only if it passes without.
func (m mutation) catch(ctx context.Context, mutated, original worker, o options) (bool, error) {
	var first *outcome
	o.repeatEvery, o.dir = 0, o.dir+"/"+m.name
	sum, err := runSeeds(ctx, mutated, o, func(r outcome) {
		if o.logs {
			r.print(o)
		}
		if r.Violation != "" && (first == nil || r.seed < first.seed) {
			first = &r
		}
	})
	if err != nil {
		return false, err
	}
	if first == nil {
		fmt.Printf("%s: not caught in %d runs\n", m.name, sum.runs)
		return false, nil
	}
	control, err := original.runAndSave(ctx, first.job, o.dir+"/unmutated", false)
	if err != nil {
		return false, err
	}
	if control.Violation != "" {
		fmt.Printf("%s: not caught, since %s also fails without it: %s\n", m.name, control.job, control.Violation)
		control.printHowToRepeat("")
		return false, nil
	}
	fmt.Printf("%s: caught after %d seeds, by %s: %s\n", m.name, first.seed-o.firstSeed+1, first.job, first.Violation)
	first.printHowToRepeat(" -sim.mutate " + m.name)
	return true, nil
}
