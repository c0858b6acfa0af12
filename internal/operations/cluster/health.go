package cluster

import (
	"context"
	"fmt"
	"slices"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/partitions"
)

// Health is the verdict on a cluster.
type Health struct {
	Healthy  bool      `json:"healthy"`
	Problems []Problem `json:"problems" doc:"The most serious is first."`
	Brokers  int       `json:"-"`
	// Partitions and Brokers count those that were checked.
	Partitions int `json:"-"`
}

// Problem is something wrong with a cluster.
type Problem struct {
	What           string `json:"what"`
	Advice         string `json:"advice"`
	PartitionState string `json:"partition_state,omitempty" doc:"The state by which to list the partitions that the problem counts."`
}

// Finding is what came of asking one broker.
type Finding struct {
	Answered bool
	// Problems are those that only the broker knows of, or that there are in reaching it.
	Problems []admin.Problem
}

// Probe asks one live broker, and gives up on a silent one by itself.
type Probe func(context.Context, admin.Broker) Finding

// AskBroker is the Probe that sends one request through the connection.
func AskBroker(c *operations.Cluster) Probe {
	return func(ctx context.Context, b admin.Broker) Finding {
		ctx, cancel := context.WithTimeout(ctx, AnswerTimeout)
		defer cancel()
		s, err := c.Ikada.At(b.ID).QuickStatus(ctx)
		if err != nil {
			return Finding{Problems: []admin.Problem{{
				What:   operations.NotAnswering([]int32{b.ID}),
				Advice: "start it if it has stopped; if it runs, check its machine, its log and the network to its cluster port",
			}}}
		}
		return Finding{Answered: true, Problems: s.LocalProblems()}
	}
}

// CheckHealth lists what the metadata says is wrong, and what each live broker adds to that.
func CheckHealth(ctx context.Context, c *operations.Cluster, probe Probe) (Health, error) {
	s, err := c.Ikada.QuickStatus(ctx)
	if err != nil {
		return Health{}, err
	}
	asked := slices.DeleteFunc(slices.Clone(s.Brokers), func(b admin.Broker) bool { return b.State != live })
	var found []admin.Problem
	var silent []int32
	for i, finding := range operations.SideBySide(asked, func(b admin.Broker) Finding { return probe(ctx, b) }) {
		if found = append(found, finding.Problems...); !finding.Answered {
			silent = append(silent, asked[i].ID)
		}
	}
	if s.Controller < 0 && len(found) > 0 {
		// A silent controller has usually been replaced during the wait for it.
		if later, err := c.Ikada.QuickStatus(ctx); err == nil {
			s = later
		}
	}
	return healthOf(s, found, silent), nil
}

func healthOf(s admin.Status, found []admin.Problem, silent []int32) Health {
	states := map[admin.Problem]string{}
	for _, counted := range s.PartitionProblems() {
		states[counted.Problem] = counted.Condition
	}
	health, listed := Health{Problems: []Problem{}, Brokers: len(s.Brokers), Partitions: s.Partitions}, map[admin.Problem]bool{}
	for _, problem := range append(s.Problems(), found...) {
		if !listed[problem] {
			listed[problem], health.Problems = true, append(health.Problems, Problem{problem.What, problem.Advice, states[problem]})
		}
	}
	led := 0
	for _, b := range s.Brokers {
		if slices.Contains(silent, b.ID) {
			led += b.Leaders
		}
	}
	// With a controller, these get other leaders or count as offline within seconds.
	if s.Controller < 0 && led > 0 {
		health.Problems = append(health.Problems, Problem{
			fmt.Sprintf("%d of %d partition(s) were last led by a broker that does not answer, and so are probably not readable or writable", led, s.Partitions),
			"bring those brokers back; until there is a controller, no other replica can take over, and the counts of partitions are only what was last known",
			partitions.LeaderNotAnswering,
		})
	}
	health.Healthy = len(health.Problems) == 0
	return health
}
