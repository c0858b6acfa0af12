package settings

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
)

// This file describes and alters the types of resource for which kadm has no calls.

func describeResource(ctx context.Context, c *client.Client, kind kmsg.ConfigResourceType, name string) (described kadm.ResourceConfigs, err error) {
	request := kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name}}}
	response, err := request.RequestWith(ctx, c.Client)
	if err != nil {
		return nil, err
	}
	for _, r := range response.Resources {
		result := kadm.ResourceConfig{Name: r.ResourceName, Err: kerr.ErrorForCode(r.ErrorCode), ErrMessage: orEmpty(r.ErrorMessage)}
		for _, config := range r.Configs {
			result.Configs = append(result.Configs, kadm.Config{Key: config.Name, Value: config.Value, Source: config.Source})
		}
		described = append(described, result)
	}
	return described, nil
}

func alterResource(ctx context.Context, c *client.Client, kind kmsg.ConfigResourceType, name string, edits []kadm.AlterConfig) (results kadm.AlterConfigsResponses, err error) {
	change := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kind, ResourceName: name}
	for _, edit := range edits {
		op := kmsg.IncrementalAlterConfigOpSet
		if edit.Op == kadm.DeleteConfig {
			op = kmsg.IncrementalAlterConfigOpDelete
		}
		change.Configs = append(change.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: edit.Name, Op: op, Value: edit.Value})
	}
	request := kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{change}}
	response, err := request.RequestWith(ctx, c.Client)
	if err != nil {
		return nil, err
	}
	for _, r := range response.Resources {
		results = append(results, kadm.AlterConfigsResponse{Name: r.ResourceName, Err: kerr.ErrorForCode(r.ErrorCode), ErrMessage: orEmpty(r.ErrorMessage)})
	}
	return results, nil
}

func orEmpty(message *string) string {
	if message == nil {
		return ""
	}
	return *message
}
