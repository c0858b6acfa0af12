package api

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/controller"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

func (s *connection) incrementalAlterConfigs(ctx context.Context, request *kmsg.IncrementalAlterConfigsRequest) *kmsg.IncrementalAlterConfigsResponse {
	return &kmsg.IncrementalAlterConfigsResponse{Resources: s.alterResources(ctx, request.Resources, false, request.ValidateOnly)}
}

// alterConfigs replaces all of each resource's overrides.
func (s *connection) alterConfigs(ctx context.Context, request *kmsg.AlterConfigsRequest) *kmsg.AlterConfigsResponse {
	resources := make([]kmsg.IncrementalAlterConfigsRequestResource, len(request.Resources))
	for i, requested := range request.Resources {
		resources[i].ResourceType, resources[i].ResourceName = requested.ResourceType, requested.ResourceName
		for _, c := range requested.Configs {
			resources[i].Configs = append(resources[i].Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: c.Name, Value: c.Value})
		}
	}
	response := kmsg.NewPtrAlterConfigsResponse()
	for _, result := range s.alterResources(ctx, resources, true, request.ValidateOnly) {
		response.Resources = append(response.Resources, kmsg.AlterConfigsResponseResource(result))
	}
	return response
}

func (s *connection) alterResources(ctx context.Context, resources []kmsg.IncrementalAlterConfigsRequestResource, replace, validateOnly bool) []kmsg.IncrementalAlterConfigsResponseResource {
	type named struct {
		kind kmsg.ConfigResourceType
		name string
	}
	mentions := map[named]int{}
	for _, requested := range resources {
		mentions[named{requested.ResourceType, requested.ResourceName}]++
	}
	errs := make([]error, len(resources))
	var alterations []controller.ConfigChange
	var indexes []int
	for i, requested := range resources {
		alteration, err := newAlteration(requested, replace)
		if mentions[named{requested.ResourceType, requested.ResourceName}] > 1 {
			err = kafkaerr.New(kerr.InvalidRequest, "the request names this resource more than once")
		}
		if errs[i] = cmp.Or(s.authorizeConfigs(opAlterConfigs, requested.ResourceType, requested.ResourceName), err); errs[i] == nil {
			alterations, indexes = append(alterations, alteration), append(indexes, i)
		}
	}
	if len(alterations) > 0 {
		ctx, cancel := context.WithTimeout(ctx, controllerWait)
		defer cancel()
		itemErrors, err := s.Node.Controller().AlterConfigs(ctx, alterations, validateOnly)
		s.Replicas.AwaitMetadata(ctx)
		for item, i := range indexes {
			errs[i] = itemError(itemErrors, err, item)
		}
	}
	results := make([]kmsg.IncrementalAlterConfigsResponseResource, len(resources))
	for i, requested := range resources {
		results[i] = kmsg.IncrementalAlterConfigsResponseResource{
			ResourceType: requested.ResourceType, ResourceName: requested.ResourceName, ErrorCode: kafkaerr.Code(errs[i]), ErrorMessage: kafkaerr.Message(errs[i]),
		}
	}
	return results
}

func (s *connection) authorizeConfigs(operation kmsg.ACLOperation, kind kmsg.ConfigResourceType, name string) error {
	switch kind {
	case kmsg.ConfigResourceTypeTopic:
		return s.authorize(operation, auth.Topic(name))
	case kmsg.ConfigResourceTypeGroupConfig:
		return s.authorize(operation, auth.Group(name))
	default:
		return s.authorize(operation, auth.Cluster)
	}
}

var resourceKinds = map[kmsg.ConfigResourceType]metadata.ResourceKind{
	kmsg.ConfigResourceTypeTopic:  metadata.TopicResource,
	kmsg.ConfigResourceTypeBroker: metadata.BrokerResource,
}

func newAlteration(requested kmsg.IncrementalAlterConfigsRequestResource, replace bool) (controller.ConfigChange, error) {
	alteration := controller.ConfigChange{Resource: metadata.Resource{Kind: resourceKinds[requested.ResourceType], Name: requested.ResourceName}, Replace: replace}
	if alteration.Resource.Kind == 0 {
		return alteration, kafkaerr.New(kerr.InvalidRequest, "resources of type %s have no settings here", requested.ResourceType)
	}
	if alteration.Resource.Kind == metadata.TopicResource {
		if requested.ResourceName == "" {
			return alteration, kafkaerr.New(kerr.InvalidRequest, "topics have no default resource; set the brokers' default instead")
		}
		if err := controller.CheckTopicName(requested.ResourceName); err != nil {
			return alteration, err
		}
	}
	for c, repeated := range distinct(requested.Configs, func(c kmsg.IncrementalAlterConfigsRequestResourceConfig) string { return c.Name }) {
		edit := controller.ConfigEdit{Key: c.Name, Op: c.Op}
		switch {
		case repeated:
			return alteration, kafkaerr.New(kerr.InvalidRequest, "the request names the setting %.200q more than once", c.Name)
		case c.Value != nil:
			edit.Value = *c.Value
		case c.Op != kmsg.IncrementalAlterConfigOpDelete:
			return alteration, kafkaerr.New(kerr.InvalidRequest, "the setting %.200q has no value", c.Name)
		}
		alteration.Edits = append(alteration.Edits, edit)
	}
	return alteration, nil
}
