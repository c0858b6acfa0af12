package link

import (
	"context"
	"slices"
	"time"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/metadata"
)

const (
	// statusTimeout keeps a silent broker from holding up the others' reports.
	statusTimeout = 3 * time.Second
	// maxStatusAge is how long after the last response a partition's lag counts as known.
	maxStatusAge = 4 * fetchWait
)

// StatusQuery asks a broker about the mirror partitions that it leads. If Topics is empty, it covers all of the link's.
type StatusQuery struct {
	Topics []string `cbor:"1,keyasint,omitempty"`
}

// Status is the answer to a StatusQuery. Problems and LeftOut concern no single partition.
type Status struct {
	Partitions []PartitionStatus `cbor:"1,keyasint,omitempty"`
	Problems   []string          `cbor:"2,keyasint,omitempty"`
	LeftOut    []string          `cbor:"3,keyasint,omitempty"`
}

// PartitionStatus is what the leader of a read-only partition knows of it.
type PartitionStatus struct {
	Key         metadata.TopicIDPartition `cbor:"1,keyasint"`
	LeaderEpoch int32                     `cbor:"2,keyasint,omitempty"`
	// Start and End bound the committed records, and Settled means that there are no others.
	Start   int64 `cbor:"3,keyasint,omitempty"`
	End     int64 `cbor:"4,keyasint,omitempty"`
	Settled bool  `cbor:"5,keyasint,omitempty"`
	// InTransaction means that a transaction is open below End.
	InTransaction bool `cbor:"6,keyasint,omitempty"`
	// Confirmed means that the partition is being fetched, and that its source is known to continue it.
	Confirmed bool `cbor:"7,keyasint,omitempty"`
	Paused    bool `cbor:"8,keyasint,omitempty"`
	// SourceEnd is -1 if this leader has not heard of it, and Recent means that it has just done so.
	SourceEnd  int64 `cbor:"9,keyasint,omitempty"`
	Recent     bool  `cbor:"10,keyasint,omitempty"`
	LagRecords int64 `cbor:"11,keyasint,omitempty"`
	LagBytes   int64 `cbor:"12,keyasint,omitempty"`
	// Behind is how long the partition has not been known to have everything.
	Behind time.Duration `cbor:"13,keyasint,omitempty"`
	// Problem says why it has not been fetched for the last FailingFor.
	Problem    string        `cbor:"14,keyasint,omitempty"`
	FailingFor time.Duration `cbor:"15,keyasint,omitempty"`
}

// Lag is the partition's part of its link's lag.
func (p PartitionStatus) Lag() admin.Lag {
	lag := admin.Lag{Records: p.LagRecords, Bytes: p.LagBytes, Seconds: p.Behind.Round(time.Millisecond).Seconds()}
	if !p.Recent {
		lag.Unknown = 1
	}
	return lag
}

// status waits for no disk and for no other machine.
func (r *runner) status(topics []string) (status Status) {
	if r.leadersChanged.Load() { // The supervisor may not have got to them yet.
		r.adoptLeaders()
	}
	chosen := map[string]bool{}
	for _, topic := range topics {
		chosen[topic] = true
	}
	var partitions []*partition
	r.mu.Lock()
	status.Problems = slices.Concat(r.topicFindings.problems, r.groupFindings.problems)
	status.LeftOut = slices.Concat(r.topicFindings.leftOut, r.groupFindings.leftOut)
	for _, p := range r.partitions {
		if p.leader.IsCurrent() && p.leader.Mirror().ReadOnly() && (len(topics) == 0 || chosen[p.topic]) {
			partitions, status.Partitions = append(partitions, p), append(status.Partitions, r.statusOf(p))
		}
	}
	r.mu.Unlock()
	for i, p := range partitions {
		if !p.leader.Partition().IsOnHungDisk() {
			status.Partitions[i].InTransaction = p.leader.HasOpenTransaction()
		}
	}
	if r.unusable != nil {
		status.Problems = append(status.Problems, r.unusable.Error())
	}
	return status
}

// statusOf is called with mu held.
func (r *runner) statusOf(p *partition) PartitionStatus {
	contactAt, completeAt := p.times()
	s := PartitionStatus{
		Key: p.key, LeaderEpoch: p.leader.Epoch(), Start: p.leader.LogStartOffset(), End: p.leader.HighWatermark(), Paused: r.link.Paused,
		Confirmed: p.confirmed && p.wantsFetching(), SourceEnd: p.sourceEnd,
	}
	s.Settled, s.Recent = s.End >= p.leader.LogEndOffset(), s.Confirmed && time.Since(contactAt) < maxStatusAge
	if s.LagRecords = max(0, p.sourceEnd-max(s.End, p.sourceStart)); p.copiedOffsets > 0 {
		s.LagBytes = int64(float64(s.LagRecords) * float64(p.copiedBytes) / float64(p.copiedOffsets))
	}
	if !s.Recent || !p.caughtUp {
		// A new leader has only the time in the metadata, which may be far too early, so its first fetch gets a moment.
		if s.Behind = time.Since(completeAt); time.Since(p.ledSince) < maxStatusAge && p.problem == nil && !p.confirmed && !r.link.Paused {
			s.Behind = min(s.Behind, time.Since(p.ledSince))
		}
	}
	if p.problem != nil && p.leader.Mirror().Copying() {
		s.Problem, s.FailingFor = p.problem.Error(), time.Since(p.failingSince)
	}
	return s
}

// gatheredStatus is the Status of all brokers.
type gatheredStatus struct {
	findings
	image *metadata.Image
	// partitions has those whose present leaders have answered.
	partitions map[topicPartition]PartitionStatus
}

func (s *Service) gatherStatus(ctx context.Context, link string, topics []string) gatheredStatus {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	replies, failures := s.askAll(ctx, PeerRequest{Link: link, Status: &StatusQuery{topics}})
	all := gatheredStatus{findings{problems: failures}, s.Cluster.Image(), map[topicPartition]PartitionStatus{}}
	for _, reply := range replies {
		all.problems, all.leftOut = append(all.problems, reply.Status.Problems...), append(all.leftOut, reply.Status.LeftOut...)
		for _, status := range reply.Status.Partitions {
			if state := all.image.Partition(status.Key); state != nil && status.LeaderEpoch >= state.LeaderEpoch {
				all.partitions[nameOf(all.image, status.Key)] = status
			}
		}
	}
	return all
}
