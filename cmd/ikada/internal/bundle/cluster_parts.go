package bundle

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/cmd/ikada/internal/txn"
	"github.com/ikada-io/ikada/internal/admin"
)

// clusterParts lists what is read once.
var clusterParts = []part{
	{"partitions.json", readPartitions},
	{"topic-settings.json", readTopicSettings},
	{"groups.json", readGroups},
	{"transactions.json", readTransactions},
	{"links.json", func(ctx context.Context, s source) (any, error) {
		return whole(s.Ikada.At(s.broker).Links(ctx, admin.LinkQuery{Partitions: true}))
	}},
	{"backup.json", func(ctx context.Context, s source) (any, error) { return whole(s.Ikada.At(s.broker).BackupStatus(ctx)) }},
}

var errSomeCoordinators = errors.New("it lacks those whose coordinator does not answer")

type topic struct {
	Name       string      `json:"name"`
	ID         string      `json:"id"`
	Error      string      `json:"error,omitempty"`
	Partitions []partition `json:"partitions"`
}

type partition struct {
	Partition   int32   `json:"partition"`
	Error       string  `json:"error,omitempty"`
	Leader      int32   `json:"leader"`
	LeaderEpoch int32   `json:"leader_epoch"`
	Replicas    []int32 `json:"replicas"`
	ISR         []int32 `json:"isr"`
	Offline     []int32 `json:"offline_replicas,omitempty"`
	Start       *int64  `json:"start_offset"`
	End         *int64  `json:"end_offset"`
}

// listTopics returns the topics that the user may describe, and their names.
func listTopics(ctx context.Context, s source) (topics []kmsg.MetadataResponseTopic, names []string, err error) {
	response, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, s.Broker(int(s.broker)))
	if err != nil {
		return nil, nil, err
	}
	for _, t := range response.Topics {
		names = append(names, *cmp.Or(t.Topic, new("")))
	}
	return response.Topics, names, nil
}

func readPartitions(ctx context.Context, s source) (any, error) {
	listed, names, err := listTopics(ctx, s)
	if err != nil {
		return nil, err
	}
	var led []admin.LedPartition
	for i, t := range listed {
		for _, p := range t.Partitions {
			if !slices.Contains(s.answering, p.Leader) {
				p.Leader = -1
			}
			led = append(led, admin.LedPartition{Topic: names[i], Index: p.Partition, Leader: p.Leader})
		}
	}
	logs, unknown := readBounds(ctx, s, led)
	topics := make([]topic, len(listed))
	for i, t := range listed {
		topics[i] = topic{Name: names[i], ID: base64.RawURLEncoding.EncodeToString(t.TopicID[:]), Error: codeName(t.ErrorCode)}
		for _, p := range t.Partitions {
			topics[i].Partitions = append(topics[i].Partitions, partition{
				p.Partition, codeName(p.ErrorCode), p.Leader, p.LeaderEpoch, p.Replicas, p.ISR, p.OfflineReplicas, admin.Known(logs[0].Start), admin.Known(logs[0].End),
			})
			logs = logs[1:]
		}
	}
	return topics, unknown
}

// readBounds returns an error that counts the partitions whose offsets are unknown.
func readBounds(ctx context.Context, s source, led []admin.LedPartition) (logs []admin.LogBounds, unknown error) {
	logs, _ = s.Ikada.BoundsOf(ctx, led)
	lacking, cause := 0, errors.New("no leader answers for them")
	for i, log := range logs {
		if log.Err == nil {
			continue
		}
		if lacking++; led[i].Leader >= 0 {
			cause = led[i].Failure(log.Err)
		}
	}
	if lacking > 0 {
		unknown = fmt.Errorf("the offsets of %d partition(s) are unknown; %w", lacking, cause)
	}
	return logs, unknown
}

// readTopicSettings leaves out the defaults, which would make the file thirty times as long.
func readTopicSettings(ctx context.Context, s source) (any, error) {
	_, names, err := listTopics(ctx, s)
	if err != nil {
		return nil, err
	}
	return describeSettings(ctx, s, kmsg.ConfigResourceTypeTopic, names, false)
}

// askCoordinators calls ask for each broker that answers, and returns the first reason why something may be lacking.
func askCoordinators(s source, ask func(kmsg.Requestor) error) (failure error) {
	for _, id := range s.answering {
		if err := ask(s.Broker(int(id))); err != nil && failure == nil {
			failure = fmt.Errorf("broker %d: %w", id, err)
		}
	}
	if failure == nil && !s.complete {
		return errSomeCoordinators
	}
	return failure
}

// group has neither its members' metadata nor that of its commits, in which an application may keep anything.
type group struct {
	Name        string     `json:"name"`
	Error       string     `json:"error,omitempty"`
	Type        string     `json:"type"`
	State       string     `json:"state"`
	Assignor    string     `json:"assignor"`
	Coordinator int32      `json:"coordinator"`
	Members     []member   `json:"members"`
	Offsets     []position `json:"offsets"`
}

type member struct {
	ID         string             `json:"id"`
	ClientID   string             `json:"client_id"`
	Host       string             `json:"host"`
	Partitions map[string][]int32 `json:"partitions"`
}

type position struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Committed *int64 `json:"committed_offset"`
	Lag       *int64 `json:"lag"`
}

func readGroups(ctx context.Context, s source) (any, error) {
	names := map[string]bool{}
	unlisted := askCoordinators(s, func(broker kmsg.Requestor) error {
		response, err := kmsg.NewPtrListGroupsRequest().RequestWith(ctx, broker)
		if err != nil {
			return err
		}
		for _, g := range response.Groups {
			names[g.Group] = true
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
	sorted := slices.Sorted(maps.Keys(names))
	described := s.Ikada.Groups(ctx, sorted...)
	lags, unknown := s.Ikada.Lag(ctx, described, s.StepTimeout())
	groups := make([]group, len(sorted))
	for i, name := range sorted {
		groups[i] = newGroup(name, described[name], lags[name])
	}
	return groups, errors.Join(unlisted, unknown)
}

func newGroup(name string, g admin.Group, lag admin.GroupLag) group {
	result := group{Name: name, Type: g.Type, State: g.State, Assignor: g.Assignor, Coordinator: g.Coordinator}
	if err := cmp.Or(g.Err, lag.Err); err != nil {
		result.Error = err.Error()
	}
	for _, m := range g.Members {
		owned := map[string][]int32{}
		for _, t := range m.Owns.Sorted() {
			owned[t.Topic] = t.Partitions
		}
		result.Members = append(result.Members, member{m.ID, m.ClientID, m.Host, owned})
	}
	for _, p := range lag.Partitions() {
		// The other partitions would repeat a wide topic for each of its groups, and say nothing about them.
		if p.Committed != admin.Unknown || p.Owner != nil {
			result.Offsets = append(result.Offsets, position{p.Topic, p.Partition, admin.Known(p.Committed), admin.Known(p.Lag)})
		}
	}
	return result
}

type transaction struct {
	ID         string `json:"transactional_id"`
	State      string `json:"state"`
	ProducerID int64  `json:"producer_id"`
}

// readTransactions lists those that have not ended.
func readTransactions(ctx context.Context, s source) (any, error) {
	open := []transaction{}
	err := askCoordinators(s, func(broker kmsg.Requestor) error {
		request := kmsg.NewPtrListTransactionsRequest()
		request.StateFilters = txn.OpenStates
		response, err := request.RequestWith(ctx, broker)
		if err != nil {
			return err
		}
		for _, t := range response.TransactionStates {
			open = append(open, transaction{t.TransactionalID, t.TransactionState, t.ProducerID})
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
	return open, err
}
