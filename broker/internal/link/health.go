package link

import (
	"fmt"
	"time"

	"github.com/ikada-io/ikada/internal/admin"
)

const (
	// problemPatience outlasts an election at the source, so that an ordinary one does not make this cluster unhealthy.
	problemPatience = 15 * time.Second
	// maxHealthProblems is how many of one link's problems a broker reports.
	maxHealthProblems = 5
)

// Share is one broker's part of a link's work.
type Share struct {
	Link, State string
	// CopiedBytes counts from the broker's start, or from the last change of the link.
	CopiedBytes int64
	// Lag has an entry for each topic of which the broker leads a partition that is copying or halted.
	Lag map[string]admin.Lag
	// Partitions counts the read-only partitions that the broker leads, by their states.
	Partitions map[string]int
	// Problems has those that have lasted, or that only the operator can end.
	Problems []string
}

// Shares describes this broker's part of each link. It waits for no disk and for no other machine.
func (s *Service) Shares() (shares []Share) {
	for _, r := range s.allRunners() {
		shares = append(shares, r.share())
	}
	return shares
}

func (r *runner) share() Share {
	share := Share{Link: r.link.Name, State: stateOf(r.link), CopiedBytes: r.copiedBytes.Load(), Lag: map[string]admin.Lag{}, Partitions: map[string]int{}}
	statuses, image, problems := r.status(nil).Partitions, r.image(), partitionProblems{}
	for _, status := range statuses {
		topic, state := image.Topic(status.Key.Topic), image.Partition(status.Key)
		if state == nil || !state.Mirror.ReadOnly() {
			continue
		}
		p, name := describePartition(r.link, topic, state, status, true), topicPartition{topic.Name, status.Key.Partition}
		share.Partitions[p.State]++
		if p.State == admin.MirrorHalted || p.State == admin.MirrorReversing || state.Mirror.CopiesButMayBeStale() || status.FailingFor >= problemPatience {
			problems.add(name, p.Problem)
		}
		if state.Mirror.Copying() || p.State == admin.MirrorHalted {
			lag := share.Lag[topic.Name]
			lag.Add(p.Lag)
			share.Lag[topic.Name] = lag
		}
	}
	share.Problems = problems.sentences()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, found := range []findings{r.topicFindings, r.groupFindings} {
		for _, text := range found.problems {
			if (r.link.Ended || time.Since(found.since) >= problemPatience) && problems[text] == nil {
				share.Problems = append(share.Problems, text)
			}
		}
	}
	if r.unusable != nil && !r.link.Ended {
		share.Problems = append(share.Problems, r.unusable.Error())
	}
	share.Problems = shorten(share.Problems)
	return share
}

// Problems lists what is wrong with this broker's part of the links, for the cluster's health.
func (s *Service) Problems() (problems []admin.Problem) {
	for _, share := range s.Shares() {
		for _, text := range share.Problems[:min(len(share.Problems), maxHealthProblems)] {
			problems = append(problems, admin.Problem{
				What:   fmt.Sprintf("link %s, on broker %d: %s", share.Link, s.Self.ID, text),
				Advice: fmt.Sprintf("see 'ikada link describe %s', and 'When a link has a problem' in docs/reference/links.md", share.Link),
			})
		}
	}
	return problems
}
