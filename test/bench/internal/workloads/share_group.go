package workloads

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/test/bench/internal/load"
)

const (
	shareConsumers = 20
	acceptedFigure = "records accepted"
)

var shareGroup = Workload{
	Name:    "share-group",
	About:   "20 share consumers empty a queue of 3 partitions",
	Targets: map[string]string{acceptedFigure: "≥ 1.5×"},
	run:     measureShareGroup,
}

// measureShareGroup writes the records first, so that the figure does not depend on the producers' speed. The consumers
// join only then, because each fetches ahead, and its locks could expire during a slow write.
func measureShareGroup(ctx context.Context, t *Trial) error {
	spec := smallBatchSpec
	spec.Partitions, spec.Producers, spec.Consumers = 3, 8, 0
	topic, generator, err := t.openLoad(ctx, spec, nil)
	if err != nil {
		return err
	}
	defer generator.Close()
	if err := t.shareFromEarliest(ctx, topic); err != nil {
		return err
	}
	if _, err := generator.Write(ctx, load.Limit{Duration: trialTimeout, Bytes: t.TrialMB * 1e6 / 5}); err != nil {
		return err
	}
	group, err := generator.JoinShareGroup(topic, shareConsumers)
	if err != nil {
		return err
	}
	defer group.Close()
	if err := t.awaitShareAssignments(ctx, topic); err != nil {
		return err
	}

	var read load.Result
	awaitProfiles := t.startProfiles(ctx)
	spent, err := t.meter(func() (err error) {
		read, err = group.Read(ctx)
		return err
	})
	if err != nil {
		return err
	}
	t.record(acceptedFigure, perSecond, float64(read.Records)/read.Elapsed.Seconds())
	t.recordCostOfEach(spent, read.Records)
	return awaitProfiles()
}

func (t *Trial) shareFromEarliest(ctx context.Context, group string) error {
	client, err := t.client()
	if err != nil {
		return err
	}
	defer client.Close()
	request := kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.auto.offset.reset", Value: new("earliest")}},
	}}}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Resources[0].ErrorCode)
}

// awaitShareAssignments waits until every consumer has been told its final assignment.
func (t *Trial) awaitShareAssignments(ctx context.Context, name string) error {
	admin, err := t.admin()
	if err != nil {
		return err
	}
	defer admin.Close()
	for {
		groups, undescribed := admin.DescribeShareGroups(ctx, name) // That fails until a new cluster has a coordinator.
		group := groups[name]
		waiting := func(m kadm.ShareGroupMember) bool { return m.MemberEpoch < group.GroupEpoch || len(m.Assignment) == 0 }
		if len(group.Members) == shareConsumers && !slices.ContainsFunc(group.Members, waiting) {
			return nil
		}
		if err := pause(ctx, 100*time.Millisecond); err != nil {
			return fmt.Errorf("the share group did not settle: %w", errors.Join(err, undescribed))
		}
	}
}
