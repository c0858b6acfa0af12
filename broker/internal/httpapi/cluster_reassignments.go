package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/cluster"
)

const (
	reassignmentsTag = "Elections and reassignments"
	// maxPlanBytes has room for the moves of some 200,000 partitions.
	maxPlanBytes = 16 << 20
)

func (s *server) addReassignmentRoutes() {
	handle(s, route{
		method: http.MethodPost, path: "/elections", id: "electLeaders", tag: reassignmentsTag, maxBody: maxPlanBytes,
		summary: "Elect preferred leaders, or any leader for offline partitions",
	}, electLeaders)
	handle(s, route{
		method: http.MethodPost, path: "/rebalance/preview", id: "previewRebalance", tag: reassignmentsTag, preview: true,
		summary:     "Plan to even out replicas, leaders and bytes across brokers and racks",
		description: "To carry the plan out, send its moves to POST /reassignments.",
	}, func(ctx context.Context, c *operations.Cluster, _ *struct{}) (cluster.Plan, error) {
		return cluster.PlanFor(ctx, c, admin.PlanRequest{})
	})
	handle(s, route{
		method: http.MethodGet, path: "/reassignments", id: "listReassignments", tag: reassignmentsTag, summary: "List the reassignments in progress",
		description: "It sorts by topic, bytes and throttle.",
	}, listReassignments)
	handle(s, route{
		method: http.MethodPost, path: "/reassignments", id: "startReassignments", tag: reassignmentsTag, status: http.StatusCreated, maxBody: maxPlanBytes,
		summary:     "Move partitions to other brokers",
		description: "It returns once they have started, without those that are already in place. The cluster takes them 10,000 at a time, all or none.",
	}, startReassignments)
	handle(s, route{
		method: http.MethodPatch, path: "/reassignments", id: "throttleReassignments", tag: reassignmentsTag, maxBody: maxPlanBytes,
		summary: "Change the throttle of reassignments in progress",
	}, throttleReassignments)
	handle(s, route{
		method: http.MethodPost, path: "/reassignments/cancel", id: "cancelReassignments", tag: reassignmentsTag, maxBody: maxPlanBytes,
		summary: "Cancel reassignments in progress", description: "The partitions go back to their original replicas.",
	}, cancelReassignments)
}

// PartitionChoice is the part of a request that says which partitions it is for.
type PartitionChoice struct {
	Topic      string                 `json:"topic,omitempty" doc:"Chooses every partition of a topic. Give exactly one of topic, partitions and all."`
	Partitions []operations.Partition `json:"partitions,omitempty" minItems:"1"`
	All        bool                   `json:"all,omitempty" doc:"Chooses every partition of the cluster."`
}

// resolve returns nil for all partitions.
func (choice PartitionChoice) resolve(ctx context.Context, c *operations.Cluster) (chosen kadm.TopicsSet, _ error) {
	given := slices.DeleteFunc([]bool{choice.Topic != "", len(choice.Partitions) > 0, choice.All}, func(is bool) bool { return !is })
	if len(given) != 1 {
		return nil, operations.Invalid("say which partitions are meant with exactly one of topic, partitions and all")
	}
	if choice.Topic != "" {
		return c.PartitionSet(ctx, choice.Topic)
	}
	for _, p := range choice.Partitions {
		chosen.Add(p.Topic, p.Index)
	}
	return chosen, nil
}

// inProgress returns the reassignments of the chosen partitions, and the status that lists them.
func (choice PartitionChoice) inProgress(ctx context.Context, c *operations.Cluster) ([]cluster.Move, admin.Status, error) {
	chosen, err := choice.resolve(ctx, c)
	if err != nil {
		return nil, admin.Status{}, err
	}
	s, err := c.Ikada.QuickStatus(ctx)
	return cluster.InProgress(s, chosen), s, err
}

type electionRequest struct {
	PartitionChoice
	Unclean bool `json:"unclean,omitempty" doc:"Gives each partition without a leader the running replica with the longest log. Acknowledged records that only a missing replica has are lost for good."`
}

type electionResult struct {
	Elections []cluster.Election `json:"elections" doc:"The partitions that have got a new leader."`
	Warnings  []string           `json:"warnings" doc:"Why others have not. If none has, the first of these is the request's error."`
}

func electLeaders(ctx context.Context, c *operations.Cluster, in *struct{ Body electionRequest }) (electionResult, error) {
	chosen, err := in.Body.resolve(ctx, c)
	if err != nil {
		return electionResult{}, err
	}
	elections, refusals, err := cluster.Elect(ctx, c, chosen, in.Body.Unclean)
	if len(elections) == 0 && len(refusals) > 0 {
		return electionResult{}, refusals[0]
	}
	return electionResult{elections, sentences(firstRefusals(refusals)...)}, err
}

type reassignmentList struct {
	Items    []cluster.Progress `json:"items"`
	Total    int                `json:"total" doc:"How many items match, before skip and limit."`
	Bytes    *int64             `json:"bytes" doc:"How much all the reassignments in progress must copy."`
	Copied   *int64             `json:"copied_bytes"`
	Draining []cluster.Broker   `json:"draining" doc:"The brokers that are being decommissioned."`
	Warnings []string           `json:"warnings"`
}

var reassignmentOrders = orders[cluster.Progress]{
	"topic":    func(a, b cluster.Progress) int { return a.Compare(b.Partition) },
	"bytes":    byKnown(func(p cluster.Progress) *int64 { return p.Bytes }),
	"throttle": by(func(p cluster.Progress) int64 { return p.Throttle }),
}

func listReassignments(ctx context.Context, c *operations.Cluster, in *ListQuery) (reassignmentList, error) {
	s, err := c.Ikada.Status(ctx)
	if err != nil {
		return reassignmentList{}, err
	}
	all := cluster.ProgressOf(s)
	result := reassignmentList{Draining: slices.DeleteFunc(cluster.StatusOf(s).Brokers, func(b cluster.Broker) bool { return !b.Draining })}
	result.Bytes, result.Copied = cluster.TotalProgress(all)
	page, err := listOf(*in, all, func(p cluster.Progress) string { return p.Topic }, reassignmentOrders, cluster.Doubt(s))
	result.Items, result.Total, result.Warnings = page.Items, page.Total, page.Warnings
	return result, err
}

type wantedMove struct {
	operations.Partition
	From  []int32 `json:"from,omitempty" minItems:"1" doc:"The replicas that it has, or is moving to. If they have changed, the status is 409. A plan gives them."`
	To    []int32 `json:"to" minItems:"1" doc:"The replicas that it is to have, with the preferred leader first."`
	Bytes int64   `json:"bytes,omitempty" doc:"Only allowed so that a plan's moves can be sent as they are."`
}

type reassignmentRequest struct {
	Moves []wantedMove `json:"moves" minItems:"1"`
	Throttled
}

type affectedMoves struct {
	Moves    []cluster.Move `json:"moves"`
	Warnings []string       `json:"warnings"`
}

func startReassignments(ctx context.Context, c *operations.Cluster, in *struct{ Body reassignmentRequest }) (result affectedMoves, err error) {
	throttle, err := in.Body.Throttle.orDefault()
	if err != nil {
		return result, err
	}
	var targets cluster.Targets
	if slices.ContainsFunc(in.Body.Moves, func(m wantedMove) bool { return m.From == nil }) {
		if targets, err = cluster.ReadTargets(ctx, c); err != nil {
			return result, err
		}
	}
	for _, m := range in.Body.Moves {
		moves := []cluster.Move{{Partition: m.Partition, From: m.From, To: m.To}}
		if m.From == nil {
			if moves, err = targets.MoveTo(ctx, c, m.Partition, m.To); err != nil {
				return result, err
			}
		}
		result.Moves = append(result.Moves, moves...)
	}
	return result, cluster.Start(ctx, c, result.Moves, throttle)
}

type throttleChange struct {
	PartitionChoice
	Throttle rate `json:"throttle" doc:"The bytes per second at which each broker may send, and receive, the copies: a number, or a text such as 200 MiB. 0 and none are no limit."`
}

func throttleReassignments(ctx context.Context, c *operations.Cluster, in *struct{ Body throttleChange }) (affectedMoves, error) {
	throttle, err := in.Body.Throttle.parse()
	if err != nil {
		return affectedMoves{}, err
	}
	moves, _, err := in.Body.inProgress(ctx, c)
	if err != nil {
		return affectedMoves{}, err
	}
	return affectedMoves{Moves: moves}, cluster.Start(ctx, c, moves, throttle)
}

func cancelReassignments(ctx context.Context, c *operations.Cluster, in *struct{ Body PartitionChoice }) (affectedMoves, error) {
	moves, s, err := in.Body.inProgress(ctx, c)
	if err != nil {
		return affectedMoves{}, err
	}
	cancelled, refusals, err := cluster.Cancel(ctx, c, moves)
	if len(cancelled) == 0 && len(refusals) > 0 {
		return affectedMoves{}, refusals[0]
	}
	return affectedMoves{cancelled, sentences(append(firstRefusals(refusals), cluster.WillResume(s, cancelled))...)}, err
}

// firstRefusals keeps as many as a person would read, and counts the rest.
func firstRefusals(refusals []error) []error {
	if len(refusals) <= maxFaults {
		return refusals
	}
	return append(refusals[:maxFaults:maxFaults], fmt.Errorf("%d more partition(s) were refused", len(refusals)-maxFaults))
}
