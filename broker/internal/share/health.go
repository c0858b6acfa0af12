package share

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/config"
)

// Problems has one entry for each group, in order of ID, whose dead letters this broker is failing to write.
func (m *Manager) Problems() (problems []admin.Problem) {
	m.mu.Lock()
	groups := maps.Clone(m.groups)
	m.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(groups)) {
		if count, failure := groups[id].archiveFailures(); count > 0 {
			problems = append(problems, admin.Problem{
				What: fmt.Sprintf("share group %.200q cannot write to its dead-letter topic, which holds up %d of its partitions: %v", id, count, failure),
				Advice: "repair that topic, or name another with 'ikada group config'; unsetting the group's " +
					config.DeadLetterTopicKey + " gives the waiting records up",
			})
		}
	}
	return problems
}

// archiveFailures counts the partitions whose dead letters cannot be written, and returns the reason of one.
func (g *shareGroup) archiveFailures() (count int, failure error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for p := range g.archiving {
		if p.archiveFailure != nil {
			count, failure = count+1, p.archiveFailure
		}
	}
	return count, failure
}
