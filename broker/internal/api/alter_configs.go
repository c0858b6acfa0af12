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

func (s *session) incrementalAlterConfigs(ctx context.Context, request *kmsg.IncrementalAlterConfigsRequest) *kmsg.IncrementalAlterConfigsResponse {
	return &kmsg.IncrementalAlterConfigsResponse{Resources: s.alter(ctx, request.Resources, false, request.ValidateOnly)}
}

// alterConfigs replaces all of each resource's overrides.
func (s *session) alterConfigs(ctx context.Context, request *kmsg.AlterConfigsRequest) *kmsg.AlterConfigsResponse {
	resources := make([]kmsg.IncrementalAlterConfigsRequestResource, len(request.Resources))
	for i, asked := range request.Resources {
		resources[i].ResourceType, resources[i].ResourceName = asked.ResourceType, asked.ResourceName
		for _, c := range asked.Configs {
			resources[i].Configs = append(resources[i].Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: c.Name, Value: c.Value})
		}
	}
	response := kmsg.NewPtrAlterConfigsResponse()
	for _, result := range s.alter(ctx, resources, true, request.ValidateOnly) {
		response.Resources = append(response.Resources, kmsg.AlterConfigsResponseResource(result))
	}
	return response
}

func (s *session) alter(ctx context.Context, resources []kmsg.IncrementalAlterConfigsRequestResource, replace, validateOnly bool) []kmsg.IncrementalAlterConfigsResponseResource {
	type named struct {
		kind kmsg.ConfigResourceType
		name string
	}
	mentions := map[named]int{}
	for _, asked := range resources {
		mentions[named{asked.ResourceType, asked.ResourceName}]++
	}
	errs := make([]error, len(resources))
	var alterations []controller.Alteration
	var places []int
	for i, asked := range resources {
		alteration, err := newAlteration(asked, replace)
		if mentions[named{asked.ResourceType, asked.ResourceName}] > 1 {
			err = kafkaerr.New(kerr.InvalidRequest, "the request names this resource more than once")
		}
		if errs[i] = cmp.Or(s.authorizeSettings(opAlterConfigs, asked.ResourceType, asked.ResourceName), err); errs[i] == nil {
			alterations, places = append(alterations, alteration), append(places, i)
		}
	}
	if len(alterations) > 0 {
		ctx, cancel := context.WithTimeout(ctx, controllerWait)
		defer cancel()
		refusals, err := s.Node.Controller().AlterConfigs(ctx, alterations, validateOnly)
		s.Replicas.AwaitMetadata(ctx)
		for item, i := range places {
			errs[i] = outcome(refusals, err, item)
		}
	}
	results := make([]kmsg.IncrementalAlterConfigsResponseResource, len(resources))
	for i, asked := range resources {
		results[i] = kmsg.IncrementalAlterConfigsResponseResource{
			ResourceType: asked.ResourceType, ResourceName: asked.ResourceName, ErrorCode: kafkaerr.Code(errs[i]), ErrorMessage: kafkaerr.Message(errs[i]),
		}
	}
	return results
}

func (s *session) authorizeSettings(operation kmsg.ACLOperation, kind kmsg.ConfigResourceType, name string) error {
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

func newAlteration(asked kmsg.IncrementalAlterConfigsRequestResource, replace bool) (controller.Alteration, error) {
	alteration := controller.Alteration{Resource: metadata.Resource{Kind: resourceKinds[asked.ResourceType], Name: asked.ResourceName}, Replace: replace}
	if alteration.Resource.Kind == 0 {
		return alteration, kafkaerr.New(kerr.InvalidRequest, "resources of type %s have no settings here", asked.ResourceType)
	}
	if alteration.Resource.Kind == metadata.TopicResource {
		if asked.ResourceName == "" {
			return alteration, kafkaerr.New(kerr.InvalidRequest, "topics have no default resource; set the brokers' default instead")
		}
		if err := controller.CheckTopicName(asked.ResourceName); err != nil {
			return alteration, err
		}
	}
	for c, repeated := range distinct(asked.Configs, func(c kmsg.IncrementalAlterConfigsRequestResourceConfig) string { return c.Name }) {
		edit := controller.Edit{Key: c.Name, Op: c.Op}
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
