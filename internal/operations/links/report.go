package links

import (
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// The types here are admin's as the JSON API gives them: what is unknown is null, and sentences are bounded.

// Lag is how far mirrors are behind their source.
type Lag struct {
	Records *int64   `json:"records" doc:"Null unless every partition's source has been seen lately."`
	Bytes   *int64   `json:"bytes" doc:"An estimate from the records copied so far."`
	Seconds *float64 `json:"seconds" doc:"The longest time for which a partition has not been known to have everything. Null unless every leader here has answered."`
	Unknown int      `json:"unknown_partitions" doc:"How many partitions' sources have not been seen lately."`
	// These are what is left to go by while Records is unknown.
	LastRecords int64 `json:"last_seen_records" doc:"The lag behind what the source was last seen to have."`
	LastBytes   int64 `json:"last_seen_bytes"`
}

// lagOf takes the state of a link, a topic or a partition. It returns nil for one that copies no more.
func lagOf(state string, lag admin.Lag) *Lag {
	switch state {
	case admin.LinkEnded, admin.MirrorPromoted, admin.MirrorFailedOver, admin.MirrorStopping, admin.MirrorReversing:
		if lag == (admin.Lag{}) {
			return nil
		}
	}
	known := &Lag{Unknown: lag.Unknown, LastRecords: lag.Records, LastBytes: lag.Bytes}
	if lag.Unknown == 0 {
		if known.Records = &lag.Records; lag.HasBytes() {
			known.Bytes = &lag.Bytes
		}
	}
	if lag.Silent == 0 {
		known.Seconds = &lag.Seconds
	}
	return known
}

// Summary is a link in a list. It never has the source's credentials.
type Summary struct {
	Name         string   `json:"name"`
	State        string   `json:"state" enum:"active,paused,ended"`
	Source       []string `json:"source"`
	MirrorCount  int      `json:"mirror_count" doc:"How many topics it mirrors, or has mirrored."`
	ReadOnly     int      `json:"read_only_count" doc:"How many of those take no writes."`
	Halted       int      `json:"halted_count" doc:"How many of those have a halted partition."`
	ProblemCount int      `json:"problem_count"`
	Lag          *Lag     `json:"lag,omitempty" doc:"Absent once nothing is copied any more."`
}

// Summarize counts a link's topics and problems.
func Summarize(link admin.Link) Summary {
	summary := Summary{Name: link.Name, State: link.State, Source: link.Source, MirrorCount: len(link.Mirrors), ProblemCount: len(link.Problems), Lag: lagOf(link.State, link.Lag)}
	for _, topic := range link.Mirrors {
		if !takesWrites(topic.State) {
			summary.ReadOnly++
		}
		if topic.State == admin.MirrorHalted {
			summary.Halted++
		}
	}
	return summary
}

func takesWrites(state string) bool {
	return state == admin.MirrorPromoted || state == admin.MirrorFailedOver
}

// Details is a link with its settings and findings.
type Details struct {
	Summary
	SourceClusterID string   `json:"source_cluster_id"`
	Topics          string   `json:"topics" doc:"A regular expression for whole names. If it is empty, all are copied."`
	Groups          string   `json:"groups" doc:"Like topics, for the groups whose offsets are copied."`
	Throttle        int64    `json:"throttle" doc:"In bytes per second for each broker, or 0 for none."`
	ACLs            bool     `json:"acls"`
	Quotas          bool     `json:"quotas"`
	Problems        []string `json:"problems"`
	LeftOut         []string `json:"left_out" doc:"What the source has that is not copied."`
}

// DetailsOf describes a link without its topics.
func DetailsOf(link admin.Link) Details {
	return Details{
		Summary: Summarize(link), SourceClusterID: link.SourceClusterID, Topics: link.Topics, Groups: link.Groups, Throttle: link.Throttle,
		ACLs: link.ACLs, Quotas: link.Quotas, Problems: operations.CutEach(link.Problems), LeftOut: operations.CutEach(link.LeftOut),
	}
}

// Mirror is a topic that a link mirrors, or has mirrored.
type Mirror struct {
	Topic      string `json:"topic"`
	State      string `json:"state" doc:"That of the partition which most needs attention."`
	Partitions int32  `json:"partition_count"`
	Lag        *Lag   `json:"lag,omitempty" doc:"Absent once it is copied no more."`
}

// MirrorOf describes a topic without its partitions.
func MirrorOf(topic admin.MirrorTopic) Mirror {
	return Mirror{topic.Topic, topic.State, topic.PartitionCount, lagOf(topic.State, topic.Lag)}
}

// Partition is one partition of a Mirror.
type Partition struct {
	Partition  int32  `json:"partition"`
	State      string `json:"state" enum:"copying,waiting,paused,halted,stopping,promoted,failed-over,reversing"`
	Leader     *int32 `json:"leader" doc:"Null if there is none."`
	End        *int64 `json:"end_offset"`
	SourceEnd  *int64 `json:"source_end_offset"`
	StopOffset *int64 `json:"stop_offset" doc:"The first offset that was not copied, once the mirroring has ended."`
	Aborted    int32  `json:"aborted_transactions"`
	Lag        *Lag   `json:"lag,omitempty" doc:"Absent once it is copied no more."`
	Problem    string `json:"problem,omitempty"`
}

// PartitionOf describes a partition.
func PartitionOf(p admin.MirrorPartition) Partition {
	return Partition{
		p.Partition, p.State, admin.Known(p.Leader), admin.Known(p.End), admin.Known(p.SourceEnd), admin.Known(p.StopOffset), p.Aborted, lagOf(p.State, p.Lag),
		operations.Cut(p.Problem, operations.MaxSentenceLength),
	}
}

// Plan is what a new link copies, and what it does not.
type Plan struct {
	SourceClusterID string         `json:"source_cluster_id"`
	Topics          []PlannedTopic `json:"topics"`
	Groups          int            `json:"group_count"`
	ACLs            int            `json:"acl_count"`
	Quotas          int            `json:"quota_count"`
	LeftOut         []string       `json:"left_out"`
}

// PlannedTopic is a topic of a Plan.
type PlannedTopic struct {
	Topic      string `json:"topic"`
	Partitions int32  `json:"partition_count"`
	Records    *int64 `json:"records" doc:"Counts offsets."`
	Bytes      *int64 `json:"bytes" doc:"The size of one replica."`
}

// PlanOf describes a broker's plan.
func PlanOf(plan admin.LinkPlan) Plan {
	described := Plan{SourceClusterID: plan.SourceClusterID, Groups: plan.Groups, ACLs: plan.ACLs, Quotas: plan.Quotas, LeftOut: operations.CutEach(plan.LeftOut)}
	for _, topic := range plan.Topics {
		described.Topics = append(described.Topics, PlannedTopic{topic.Topic, topic.Partitions, admin.Known(topic.Records), admin.Known(topic.Bytes)})
	}
	return described
}
