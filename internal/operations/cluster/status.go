package cluster

import (
	"context"
	"fmt"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/partitions"
)

// These are the states of a broker that the metadata does not name, or that this package tests for.
const (
	live         = "live"
	NotAnswering = "not-answering"
)

// Status describes the cluster as one broker sees it.
type Status struct {
	ClusterID  string `json:"cluster_id"`
	Level      int32  `json:"level"`
	Controller *int32 `json:"controller" doc:"Null if there is none, or if it does not answer."`
	LastKnown  bool   `json:"last_known" doc:"Whether things may be worse than the counts say, because a broker does not answer or there is no controller."`
	Topics     int    `json:"topic_count"`
	Partitions int    `json:"partition_count"`
	partitions.Counts
	LeaderNotAnswering int      `json:"leader_not_answering" doc:"Those of the unknown partitions whose leader does not answer."`
	Brokers            []Broker `json:"brokers"`
}

// Broker is one registered broker.
type Broker struct {
	ID         int32  `json:"id"`
	Address    string `json:"address"`
	Rack       string `json:"rack"`
	State      string `json:"state" enum:"live,stopping,not-answering,fenced" doc:"A fenced broker is down. One that is not answering is not yet known to be."`
	Draining   bool   `json:"draining" doc:"Whether it is being decommissioned."`
	Obstacle   string `json:"obstacle,omitempty" doc:"Why a draining broker cannot be emptied."`
	Controller bool   `json:"controller"`
	Voter      bool   `json:"voter"`
	Build      string `json:"build"`
	Replicas   int    `json:"replica_count"`
	Leaders    int    `json:"leader_count"`
	Bytes      *int64 `json:"bytes" doc:"The size of its replicas."`
}

// Describe returns the cluster's status, and a warning if some of it is only what was last known. A silent
// broker holds it up for two seconds.
func Describe(ctx context.Context, c *operations.Cluster) (status Status, warning, err error) {
	s, err := c.Ikada.Status(ctx)
	if err != nil {
		return status, nil, err
	}
	return StatusOf(s), Doubt(s), nil
}

// StatusOf converts a broker's answer.
func StatusOf(s admin.Status) Status {
	status := Status{
		ClusterID: s.ClusterID, Level: s.Level, LastKnown: Doubt(s) != nil, Topics: s.Topics, Partitions: s.Partitions,
		Counts: partitions.Counts{
			Offline: s.Offline, Unknown: s.Unknown, UnderMinISR: s.UnderMinISR, UnderReplicated: s.UnderReplicated,
			Reassigning: len(s.Reassigning), NotPreferred: s.NotPreferred,
		},
	}
	for _, registered := range s.Brokers {
		b := brokerOf(s, registered)
		if b.Controller {
			status.Controller = &b.ID
		}
		if registered.Silent {
			status.LeaderNotAnswering += b.Leaders
		}
		status.Brokers = append(status.Brokers, b)
	}
	return status
}

// brokerOf converts one of the brokers in a broker's answer.
func brokerOf(s admin.Status, r admin.Broker) Broker {
	b := Broker{
		ID: r.ID, Address: r.Address, Rack: r.Rack, State: r.State, Draining: r.Draining, Obstacle: r.Obstacle,
		Controller: r.ID == s.Controller && !r.Silent, Voter: r.Voter, Build: r.Build, Replicas: r.Replicas, Leaders: r.Leaders,
	}
	if r.Silent {
		b.State = NotAnswering
	}
	if answers(r) {
		b.Bytes = &r.Bytes
	}
	return b
}

func answers(b admin.Broker) bool { return !b.Silent && b.State != operations.Fenced }

// Doubt says why a status may be out of date, or is nil. Only a controller can change what it says.
func Doubt(s admin.Status) error {
	var silent []int32
	for _, b := range s.Brokers {
		if b.Silent {
			silent = append(silent, b.ID)
		}
	}
	const consequence = "so this is what broker %d last knew"
	switch {
	case s.Controller < 0 && silent != nil:
		return fmt.Errorf("the cluster has no controller and %s, "+consequence, operations.NotAnswering(silent), s.AnsweredBy)
	case s.Controller < 0:
		return fmt.Errorf("the cluster has no controller, "+consequence, s.AnsweredBy)
	case silent != nil:
		return fmt.Errorf("%s, "+consequence, operations.NotAnswering(silent), s.AnsweredBy)
	}
	return nil
}
