package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// Progress is a reassignment that is under way.
type Progress struct {
	Move
	Bytes    *int64  `json:"bytes" doc:"How much must be copied in all."`
	Copied   *int64  `json:"copied_bytes"`
	Throttle int64   `json:"throttle" doc:"The bytes per second that each broker may send, and receive, or 0 for no limit."`
	WaitsFor []int32 `json:"waits_for" doc:"The brokers that it needs, and that are down or do not answer."`
}

// ProgressOf lists the reassignments in a broker's answer, in order.
func ProgressOf(s admin.Status) []Progress {
	away := map[int32]bool{}
	for _, b := range s.Brokers {
		away[b.ID] = !answers(b)
	}
	all := make([]Progress, len(s.Reassigning))
	for i, m := range s.Reassigning {
		p := Progress{Move: moveOf(m.Reassignment), Bytes: &m.Bytes, Copied: &m.Copied, Throttle: m.Throttle, WaitsFor: []int32{}}
		if len(m.From) > 0 && !slices.ContainsFunc(m.From, func(id int32) bool { return !away[id] }) {
			p.Bytes, p.Copied, p.WaitsFor = nil, nil, slices.Clone(m.From)
		}
		for _, id := range m.To {
			if away[id] && !slices.Contains(m.From, id) {
				p.Copied, p.WaitsFor = nil, append(p.WaitsFor, id)
			}
		}
		all[i] = p
	}
	return all
}

// involves reports whether the original or the target replicas include a broker.
func (m Move) involves(broker int32) bool {
	return slices.Contains(m.From, broker) || slices.Contains(m.To, broker)
}

// InProgress returns the reassignments of the chosen partitions, or all if chosen is nil.
func InProgress(s admin.Status, chosen kadm.TopicsSet) (moves []Move) {
	for _, m := range s.Reassigning {
		if chosen == nil || chosen.Lookup(m.Topic, m.Partition) {
			moves = append(moves, moveOf(m.Reassignment))
		}
	}
	return moves
}

// Cancel takes partitions back to their original replicas. It passes over a reassignment that has
// completed meanwhile, and has a refusal for each other that goes on.
func Cancel(ctx context.Context, c *operations.Cluster, moving []Move) (cancelled []Move, refusals []error, err error) {
	var request kadm.AlterPartitionAssignmentsReq
	for _, m := range moving {
		request.CancelAssign(m.Topic, m.Index)
	}
	responses, err := c.Admin.AlterPartitionAssignments(ctx, request)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot cancel the reassignments: %w", err)
	}
	for _, m := range moving {
		if r := responses[m.Topic][m.Index]; r.Err == nil {
			cancelled = append(cancelled, m)
		} else if !errors.Is(r.Err, kerr.NoReassignmentInProgress) {
			refusals = append(refusals, fmt.Errorf("cannot cancel the reassignment of %s: %w", m.Partition, operations.BrokerError(r.Err, r.ErrMessage)))
		}
	}
	return cancelled, refusals, nil
}

// WillResume warns about cancelled reassignments that the controller will start again, because their
// broker is being decommissioned.
func WillResume(s admin.Status, cancelled []Move) (warning error) {
	for _, broker := range s.Brokers {
		if broker.Draining && slices.ContainsFunc(cancelled, func(m Move) bool { return slices.Contains(m.From, broker.ID) }) {
			warning = errors.Join(warning, fmt.Errorf("broker %d is draining, so its replicas will move again; 'ikada broker decommission %[1]d --cancel' stops that", broker.ID))
		}
	}
	return warning
}

// TotalProgress adds up the bytes to copy and those copied. Each is nil unless all of its parts are known.
func TotalProgress(all []Progress) (bytes, copied *int64) {
	sum := func(part func(Progress) *int64) *int64 {
		var total int64
		for _, p := range all {
			if part(p) == nil {
				return nil
			}
			total += *part(p)
		}
		return &total
	}
	return sum(func(p Progress) *int64 { return p.Bytes }), sum(func(p Progress) *int64 { return p.Copied })
}
