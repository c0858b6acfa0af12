package api

import (
	"context"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

func (s *connection) describeConfigs(ctx context.Context, request *kmsg.DescribeConfigsRequest) *kmsg.DescribeConfigsResponse {
	s.Replicas.AwaitMetadata(ctx)
	response := kmsg.NewPtrDescribeConfigsResponse()
	type named struct {
		kind kmsg.ConfigResourceType
		name string
	}
	for resource := range distinct(request.Resources, func(r kmsg.DescribeConfigsRequestResource) named { return named{r.ResourceType, r.ResourceName} }) {
		entries, err := s.describeResource(resource)
		result := kmsg.DescribeConfigsResponseResource{
			ResourceType: resource.ResourceType, ResourceName: resource.ResourceName, ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err),
		}
		for _, entry := range entries {
			if len(resource.ConfigNames) == 0 || slices.Contains(resource.ConfigNames, entry.Name) {
				result.Configs = append(result.Configs, describeEntry(entry, request))
			}
		}
		response.Resources = append(response.Resources, result)
	}
	return response
}

func (s *connection) describeResource(resource kmsg.DescribeConfigsRequestResource) ([]config.Entry, error) {
	name := resource.ResourceName
	if err := s.authorizeConfigs(opDescribeConfigs, resource.ResourceType, name); err != nil {
		return nil, err
	}
	switch resource.ResourceType {
	case kmsg.ConfigResourceTypeTopic:
		image := s.Node.Image()
		topic := image.TopicNamed(name)
		if topic == nil {
			return nil, unknownTopic(name)
		}
		replicas := len(image.Partition(metadata.TopicIDPartition{Topic: topic.ID}).OriginalReplicas())
		return s.describeTopic(image.Overrides(metadata.Resource{Kind: metadata.TopicResource, Name: name}), replicas), nil
	case kmsg.ConfigResourceTypeBroker:
		if name == "" {
			defaults := s.settings().WithDynamic(s.Node.Image().Overrides(metadata.Resource{Kind: metadata.BrokerResource}), nil)
			return slices.DeleteFunc(defaults.DescribeBroker(), func(e config.Entry) bool {
				return e.Source != kmsg.ConfigSourceDynamicDefaultBrokerConfig
			}), nil
		}
		if name != strconv.Itoa(int(s.Self.ID)) {
			return nil, kafkaerr.New(kerr.InvalidRequest, "this is broker %d, and cannot describe the settings of broker %q", s.Self.ID, name)
		}
		return s.settings().DescribeBroker(), nil
	default:
		return nil, kafkaerr.New(kerr.InvalidRequest, "resources of type %s have no settings here", resource.ResourceType)
	}
}

// describeTopic fills in the default of min.insync.replicas, which depends on the topic's replicas.
func (s *connection) describeTopic(overrides map[string]string, replicas int) []config.Entry {
	entries := s.settings().DescribeTopic(overrides)
	for i := range entries {
		if e := &entries[i]; e.Name == "min.insync.replicas" && e.Source == kmsg.ConfigSourceDefaultConfig && replicas < 3 {
			e.Value, e.Synonyms = "1", []config.Synonym{{Name: e.Name, Value: "1", Source: e.Source}}
		}
	}
	return entries
}

func entryValue(entry config.Entry) *string {
	if entry.Null {
		return nil
	}
	return &entry.Value
}

func describeEntry(entry config.Entry, request *kmsg.DescribeConfigsRequest) kmsg.DescribeConfigsResponseResourceConfig {
	result := kmsg.DescribeConfigsResponseResourceConfig{
		Name: entry.Name, Value: entryValue(entry), ReadOnly: entry.ReadOnly, ConfigType: entry.Type, IsSensitive: entry.Sensitive,
		Source: entry.Source, IsDefault: entry.Source == kmsg.ConfigSourceDefaultConfig,
	}
	if request.IncludeDocumentation {
		result.Documentation = &entry.Doc
	}
	if request.IncludeSynonyms {
		for _, synonym := range entry.Synonyms {
			result.ConfigSynonyms = append(result.ConfigSynonyms,
				kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{Name: synonym.Name, Value: &synonym.Value, Source: synonym.Source})
		}
	}
	return result
}
