package link

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/metadata"
)

// askFormerSource adds what watchFormerSources finds now.
func (s *Service) askFormerSource(ctx context.Context, link string, found *findings) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	if r, err := s.awaitUsableRunner(ctx, link); err == nil {
		r.watchFormerSources(ctx, nil, found)
	}
}

// Describe returns the state of one link, or of all, as their partitions' leaders report it.
func (s *Service) Describe(ctx context.Context, query admin.LinkQuery) (admin.Links, error) {
	image := s.Cluster.Image()
	links := slices.Collect(image.Links())
	if query.Name != "" {
		link, err := decide.FindLink(image, decide.LinkRef{Name: query.Name})
		if err != nil {
			return admin.Links{}, err
		}
		links = []*metadata.Link{link}
	}
	// A silent broker then costs one wait, and not one for each link.
	described := admin.Links{Links: make([]admin.Link, len(links))}
	var gathering sync.WaitGroup
	for i, link := range links {
		gathering.Go(func() { described.Links[i] = s.describeOne(ctx, link, query) })
	}
	gathering.Wait()
	return described, nil
}

func (s *Service) describeOne(ctx context.Context, link *metadata.Link, query admin.LinkQuery) admin.Link {
	status := s.gatherStatus(ctx, link.Name, nil)
	if query.AskSource {
		s.askFormerSource(ctx, link.Name, &status.findings)
	}
	one := describe(link, status, query.Partitions)
	for i, mirror := range one.Mirrors {
		if query.PartitionsOf != "" && query.PartitionsOf != mirror.Topic {
			one.Mirrors[i].Partitions = nil
		}
	}
	return one
}

func stateOf(link *metadata.Link) string { return admin.LinkState(link.Paused, link.Ended) }

// urgency orders the states of partitions, from that which needs the most attention.
var urgency = []string{
	admin.MirrorHalted, admin.MirrorReversing, admin.MirrorStopping, admin.MirrorWaiting, admin.MirrorPaused, admin.MirrorCopying,
	admin.MirrorFailedOver, admin.MirrorPromoted,
}

func describe(link *metadata.Link, status gatheredStatus, withPartitions bool) admin.Link {
	described := admin.Link{
		Name: link.Name, State: stateOf(link), Source: link.Source, SourceClusterID: link.SourceClusterID, Topics: link.Topics, Groups: link.Groups,
		Throttle: link.Throttle, ACLs: !link.SkipACLs, Quotas: !link.SkipQuotas, Mirrors: []admin.MirrorTopic{},
	}
	problems := partitionProblems{}
	for topic := range status.image.TopicsOfLink(link.Name) {
		mirror := admin.MirrorTopic{
			Topic: topic.Name, ID: topic.ID.String(), SourceID: topic.Mirror.SourceID.String(), Generation: topic.Mirror.Generation,
			State: admin.MirrorPromoted, PartitionCount: topic.PartitionCount,
		}
		for state := range status.image.PartitionsOf(topic.ID) {
			if state.Mirror == nil { // It was added after the mirroring had ended.
				continue
			}
			name := topicPartition{topic.Name, state.Key.Partition}
			reported, answered := status.partitions[name]
			p := describePartition(link, topic, state, reported, answered)
			if mirror.Lag.Add(p.Lag); slices.Index(urgency, p.State) < slices.Index(urgency, mirror.State) {
				mirror.State = p.State
			}
			if problems.add(name, p.Problem); withPartitions {
				mirror.Partitions = append(mirror.Partitions, p)
			}
		}
		described.Lag.Add(mirror.Lag)
		described.Mirrors = append(described.Mirrors, mirror)
	}
	// A source that does not answer is found by the partitions and by every broker's other requests alike.
	general := slices.DeleteFunc(status.problems, func(text string) bool { return problems[text] != nil })
	described.Problems, described.LeftOut = shorten(append(problems.sentences(), general...)), shorten(status.leftOut)
	return described
}

func describePartition(link *metadata.Link, topic *metadata.Topic, state *metadata.Partition, reported PartitionStatus, answered bool) admin.MirrorPartition {
	p := admin.MirrorPartition{Partition: state.Key.Partition, Leader: state.Leader, Start: -1, End: -1, SourceEnd: -1, StopOffset: -1, StableOffset: -1}
	if answered {
		p.Start, p.End, p.Settled, p.SourceEnd, p.Problem = reported.Start, reported.End, reported.Settled, reported.SourceEnd, reported.Problem
	} else if state.Leader == metadata.NoBroker && state.Mirror.ReadOnly() {
		p.Problem = "the mirror has no leader; see 'ikada cluster health'"
	}
	p.MayBeStale = state.Mirror.StaleAt != 0
	switch m := state.Mirror; m.State {
	case metadata.MirrorCopying:
		if p.MayBeStale {
			p.Problem = cmp.Or(p.Problem, errMayBeStale.Error())
		}
		if p.State, p.Lag = admin.MirrorWaiting, reported.Lag(); link.Paused {
			p.State = admin.MirrorPaused
		} else if reported.Confirmed {
			p.State = admin.MirrorCopying
		}
	case metadata.MirrorHalted:
		p.State, p.Lag, p.Problem, p.SourceEnd = admin.MirrorHalted, reported.Lag(), "halted, because "+m.Reason, -1
	case metadata.MirrorReversing:
		p.State, p.StopOffset, p.StableOffset = admin.MirrorReversing, m.StopOffset, m.StableOffset
		p.Problem = cmp.Or(p.Problem, "its reversal has not been finished; run 'ikada link reverse' again")
	case metadata.MirrorEnded:
		p.StopOffset, p.StoppedMs, p.Aborted = m.StopOffset, m.CompleteAt, m.OpenTransactions
		p.StableOffset, p.WasHalted = m.StableOffset, m.Reason != ""
		if p.State = admin.MirrorFailedOver; topic.Mirror.End == metadata.Promoted {
			p.State = admin.MirrorPromoted
		}
	default:
		p.State = admin.MirrorStopping
	}
	if !answered {
		p.Lag.Silent = p.Lag.Unknown
	}
	return p
}

// partitionProblems has the partitions that share a problem, by its text.
type partitionProblems map[string][]topicPartition

func (problems partitionProblems) add(name topicPartition, text string) {
	if text != "" {
		problems[text] = append(problems[text], name)
	}
}

func (problems partitionProblems) sentences() (sentences []string) {
	for _, text := range slices.Sorted(maps.Keys(problems)) {
		names := problems[text]
		who := slices.MinFunc(names, func(a, b topicPartition) int { return strings.Compare(a.String(), b.String()) }).String()
		if len(names) > 1 {
			who += fmt.Sprintf(" and %d more partition(s)", len(names)-1)
		}
		sentences = append(sentences, who+": "+text)
	}
	return sentences
}
