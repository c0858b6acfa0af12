package client

import (
	"context"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

var (
	createTopicsOp     = define("create-topics", forEveryBroker, decide.CreateTopics).addingMetadata()
	planPartitionsOp   = define("plan-partitions", forCaller, decide.PlanPartitions)
	createPartitionsOp = define("create-partitions", forEveryBroker, decide.CreatePartitions).addingMetadata()
	findDeletableOp    = define("find-deletable-topics", forCaller, decide.FindDeletableTopics)
	deleteTopicsOp     = define("delete-topics", forEveryBroker, decide.DeleteTopics)
	alterConfigsOp     = define("alter-configs", forEveryBroker, decide.AlterConfigs).addingMetadata()
	electLeadersOp     = define("elect-leaders", forEveryBroker, decide.ElectLeaders)
	reassignOp         = define("reassign", forEveryBroker, decide.Reassign)
	executePlanOp      = define("execute-plan", forEveryBroker, decide.ExecutePlan)
)

// CreateTopics returns a result for each topic, in order. With validateOnly, the results have no ID.
func (c *Client) CreateTopics(ctx context.Context, topics []decide.NewTopic, validateOnly bool) ([]decide.TopicResult, error) {
	request := decide.CreateTopicsRequest{ValidateOnly: validateOnly}
	for _, topic := range topics {
		request.Topics = append(request.Topics, decide.TopicCreation{ID: decide.NewTopicID(c.random), Topic: topic})
	}
	return createTopicsOp.call(ctx, c, request)
}

// CreatePartitions returns an error, or nil, for each topic. It takes two requests: the first works
// out the assignments, and the second creates exactly those. A retry of the second can then
// recognize the partitions that it has already created.
func (c *Client) CreatePartitions(ctx context.Context, topics []decide.NewPartitions, validateOnly bool) ([]*kafkaerr.Error, error) {
	planned, err := planPartitionsOp.call(ctx, c, topics)
	if err != nil {
		return nil, err
	}
	if !validateOnly {
		return createPartitionsOp.call(ctx, c, planned)
	}
	refusals := make([]*kafkaerr.Error, len(planned))
	for i, p := range planned {
		refusals[i] = p.Refusal
	}
	return refusals, nil
}

// DeleteTopics returns a result for each topic, in order. It takes two requests: the first resolves
// the names, and the second deletes by ID. A retry therefore neither fails because the topic is
// already gone, nor deletes a new topic of the same name.
func (c *Client) DeleteTopics(ctx context.Context, topics []decide.TopicRef) ([]decide.TopicResult, error) {
	results, err := findDeletableOp.call(ctx, c, topics)
	var ids []metadata.TopicID
	for _, result := range results {
		if result.Refusal == nil {
			ids = append(ids, result.ID)
		}
	}
	if err == nil && len(ids) > 0 {
		_, err = deleteTopicsOp.call(ctx, c, ids)
	}
	if err != nil {
		return nil, err
	}
	return results, nil
}

// AlterConfigs changes the settings of topics and brokers, and returns an error, or nil, for each change.
func (c *Client) AlterConfigs(ctx context.Context, changes []decide.ConfigChange, validateOnly bool) ([]*kafkaerr.Error, error) {
	return alterConfigsOp.call(ctx, c, decide.AlterConfigsRequest{Changes: changes, ValidateOnly: validateOnly})
}

// ElectLeaders elects the preferred leaders or, if unclean is set, gives each partition that has no
// leader the live replica with the longest log. It returns an error, or nil, for each partition.
func (c *Client) ElectLeaders(ctx context.Context, partitions []decide.TopicPartition, unclean bool) ([]*kafkaerr.Error, error) {
	if err := checkNameBytes(partitions, func(p decide.TopicPartition) string { return p.Topic }); err != nil {
		return nil, err
	}
	return electLeadersOp.call(ctx, c, decide.ElectionRequest{Partitions: partitions, Unclean: unclean})
}

// Reassign starts or cancels reassignments, and returns an error, or nil, for each. With keepFactor,
// it refuses those that would change the replication factor.
func (c *Client) Reassign(ctx context.Context, reassignments []decide.Reassignment, keepFactor bool) ([]*kafkaerr.Error, error) {
	if err := checkNameBytes(reassignments, func(r decide.Reassignment) string { return r.Partition.Topic }); err != nil {
		return nil, err
	}
	return reassignOp.call(ctx, c, decide.ReassignRequest{Reassignments: reassignments, KeepFactor: keepFactor})
}

// ExecutePlan starts all of a plan's reassignments, or none of them.
func (c *Client) ExecutePlan(ctx context.Context, reassignments []decide.Reassignment, throttle int64) error {
	_, err := executePlanOp.call(ctx, c, decide.ReassignRequest{Reassignments: reassignments, Throttle: throttle})
	return err
}
