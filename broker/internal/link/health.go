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

// Summary describes one broker's part of a link's work.
type Summary struct {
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

// Summaries describes this broker's part of each link. It waits for no disk and for no other machine.
func (s *Service) Summaries() (summaries []Summary) {
	for _, r := range s.allRunners() {
		summaries = append(summaries, r.summary())
	}
	return summaries
}

func (r *runner) summary() Summary {
	summary := Summary{Link: r.link.Name, State: stateOf(r.link), CopiedBytes: r.copiedBytes.Load(), Lag: map[string]admin.Lag{}, Partitions: map[string]int{}}
	statuses, image, problems := r.status(nil).Partitions, r.image(), partitionProblems{}
	for _, status := range statuses {
		topic, state := image.Topic(status.Key.Topic), image.Partition(status.Key)
		if state == nil || !state.Mirror.ReadOnly() {
			continue
		}
		p, name := describePartition(r.link, topic, state, status, true), topicPartition{topic.Name, status.Key.Partition}
		summary.Partitions[p.State]++
		if p.State == admin.MirrorHalted || p.State == admin.MirrorReversing || state.Mirror.CopiesButMayBeStale() || status.FailingFor >= problemPatience {
			problems.add(name, p.Problem)
		}
		if state.Mirror.Copying() || p.State == admin.MirrorHalted {
			lag := summary.Lag[topic.Name]
			lag.Add(p.Lag)
			summary.Lag[topic.Name] = lag
		}
	}
	summary.Problems = problems.sentences()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, found := range []findings{r.topicFindings, r.groupFindings} {
		for _, text := range found.problems {
			if (r.link.Ended || time.Since(found.since) >= problemPatience) && problems[text] == nil {
				summary.Problems = append(summary.Problems, text)
			}
		}
	}
	if r.unusable != nil && !r.link.Ended {
		summary.Problems = append(summary.Problems, r.unusable.Error())
	}
	summary.Problems = shorten(summary.Problems)
	return summary
}

// Problems lists what is wrong with this broker's part of the links, for the cluster's health.
func (s *Service) Problems() (problems []admin.Problem) {
	for _, summary := range s.Summaries() {
		for _, text := range summary.Problems[:min(len(summary.Problems), maxHealthProblems)] {
			problems = append(problems, admin.Problem{
				What:   fmt.Sprintf("link %s, on broker %d: %s", summary.Link, s.Self.ID, text),
				Advice: fmt.Sprintf("see 'ikada link describe %s', and 'When a link has a problem' in docs/reference/links.md", summary.Link),
			})
		}
	}
	return problems
}
