package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// incrementalAlterConfigs changes single configs, and leaves the others alone (KIP-339).
func (h *configHandler) incrementalAlterConfigs(ctx context.Context, c *caller, request *kmsg.IncrementalAlterConfigsRequest) *kmsg.IncrementalAlterConfigsResponse {
	return &kmsg.IncrementalAlterConfigsResponse{Resources: h.alterResources(ctx, c, request.Resources, false, request.ValidateOnly)}
}

// alterConfigs replaces all of each resource's dynamic configs (KIP-133).
func (h *configHandler) alterConfigs(ctx context.Context, c *caller, request *kmsg.AlterConfigsRequest) *kmsg.AlterConfigsResponse {
	resources := make([]kmsg.IncrementalAlterConfigsRequestResource, len(request.Resources))
	for i, requested := range request.Resources {
		resources[i].ResourceType, resources[i].ResourceName = requested.ResourceType, requested.ResourceName
		for _, entry := range requested.Configs {
			resources[i].Configs = append(resources[i].Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: entry.Name, Value: entry.Value})
		}
	}
	response := kmsg.NewPtrAlterConfigsResponse()
	for _, result := range h.alterResources(ctx, c, resources, true, request.ValidateOnly) {
		response.Resources = append(response.Resources, kmsg.AlterConfigsResponseResource(result))
	}
	return response
}

// alterResources serves both versions of the request, and returns one result for each resource. It waits until
// this broker's replicas have the new topic configs.
func (h *configHandler) alterResources(ctx context.Context, c *caller, resources []kmsg.IncrementalAlterConfigsRequestResource, replace, validateOnly bool) []kmsg.IncrementalAlterConfigsResponseResource {
	mentions := map[configResource]int{}
	for _, requested := range resources {
		mentions[configResource{requested.ResourceType, requested.ResourceName}]++
	}
	errs := make([]error, len(resources))
	var alterations []decide.ConfigChange
	var indexes []int
	for i, requested := range resources {
		errs[i] = c.authorizeConfigs(opAlterConfigs, requested.ResourceType, requested.ResourceName)
		switch {
		case errs[i] != nil:
		case mentions[configResource{requested.ResourceType, requested.ResourceName}] > 1:
			errs[i] = kafkaerr.New(kerr.InvalidRequest, "the request names this resource more than once")
		case requested.ResourceType == kmsg.ConfigResourceTypeBrokerLogger && !replace:
			errs[i] = h.alterLoggers(ctx, c, requested, validateOnly)
		default:
			var alteration decide.ConfigChange
			alteration, errs[i] = h.newAlteration(requested, replace)
			if errs[i] == nil && alteration.Resource.Kind == metadata.GroupResource {
				errs[i] = h.authorizeDeadLetters(c, &alteration)
			}
			if errs[i] == nil && alteration.Resource.Kind == metadata.BrokerResource {
				errs[i] = h.checkCallerStaysAdmitted(c, alteration)
			}
			if errs[i] == nil {
				alterations, indexes = append(alterations, alteration), append(indexes, i)
			}
		}
	}
	if len(alterations) > 0 {
		ctx, cancel := withTimeout(ctx, 0)
		defer cancel()
		itemErrors, err := h.controller.AlterConfigs(ctx, alterations, validateOnly)
		h.replicas.AwaitMetadata(ctx)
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

// authorizeConfigs checks an operation on the ACL resource that guards a config resource.
func (c *caller) authorizeConfigs(operation kmsg.ACLOperation, kind kmsg.ConfigResourceType, name string) error {
	switch kind {
	case kmsg.ConfigResourceTypeTopic:
		return c.authorize(operation, auth.Topic(name))
	case kmsg.ConfigResourceTypeGroupConfig:
		return c.authorize(operation, auth.Group(name))
	default:
		return c.authorize(operation, auth.Cluster)
	}
}

var resourceKinds = map[kmsg.ConfigResourceType]metadata.ResourceKind{
	kmsg.ConfigResourceTypeTopic:       metadata.TopicResource,
	kmsg.ConfigResourceTypeBroker:      metadata.BrokerResource,
	kmsg.ConfigResourceTypeGroupConfig: metadata.GroupResource,
}

// newAlteration converts one resource of a request into the controller's form.
func (h *configHandler) newAlteration(requested kmsg.IncrementalAlterConfigsRequestResource, replace bool) (decide.ConfigChange, error) {
	alteration := decide.ConfigChange{Resource: metadata.Resource{Kind: resourceKinds[requested.ResourceType], Name: requested.ResourceName}, Replace: replace}
	if alteration.Resource.Kind == 0 {
		return alteration, kafkaerr.New(kerr.InvalidRequest, "this request cannot change resources of type %s", requested.ResourceType)
	}
	if alteration.Resource.Kind == metadata.TopicResource {
		if requested.ResourceName == "" {
			return alteration, kafkaerr.New(kerr.InvalidRequest, "topics have no default resource; set the brokers' default instead")
		}
		if err := decide.CheckTopicName(requested.ResourceName); err != nil {
			return alteration, err
		}
	}
	if level := h.image().Cluster().Level; alteration.Resource.Kind == metadata.GroupResource && level < version.LevelAddedSettings {
		// The controller may run an earlier binary, which would take the group for a broker.
		return alteration, kafkaerr.New(kerr.InvalidRequest, "%s", version.Refusal("the settings of groups", version.LevelAddedSettings, level))
	}
	var err error
	alteration.Edits, err = editsOf(requested)
	return alteration, err
}

func editsOf(requested kmsg.IncrementalAlterConfigsRequestResource) (edits []decide.ConfigEdit, err error) {
	for c, repeated := range distinct(requested.Configs, func(c kmsg.IncrementalAlterConfigsRequestResourceConfig) string { return c.Name }) {
		edit := decide.ConfigEdit{Key: c.Name, Op: c.Op}
		switch {
		case repeated:
			return nil, kafkaerr.New(kerr.InvalidRequest, "the request names the setting %.200q more than once", c.Name)
		case c.Value != nil:
			edit.Value = *c.Value
		case c.Op != kmsg.IncrementalAlterConfigOpDelete:
			return nil, kafkaerr.New(kerr.InvalidRequest, "the setting %.200q has no value", c.Name)
		}
		edits = append(edits, edit)
	}
	return edits, nil
}
