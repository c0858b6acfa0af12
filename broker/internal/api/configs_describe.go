package api

import (
	"context"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/broker/internal/loglevel"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

// configHandler answers the requests that describe and alter the configs of topics, brokers and groups.
type configHandler struct {
	self       int32
	image      func() *metadata.Image
	settings   func() *config.Settings
	controller *client.Client
	replicas   *replication.ReplicaManager
	logLevels  *loglevel.Levels
}

// configResource identifies a resource of a request, so that repeats can be found.
type configResource struct {
	kind kmsg.ConfigResourceType
	name string
}

// describeConfigs first lets this broker's partitions catch up with the metadata. A client that has
// altered a config through another broker can then rely on the value that it reads here being in force.
func (h *configHandler) describeConfigs(ctx context.Context, c *caller, request *kmsg.DescribeConfigsRequest) *kmsg.DescribeConfigsResponse {
	h.replicas.AwaitMetadata(ctx)
	response := kmsg.NewPtrDescribeConfigsResponse()
	identify := func(r kmsg.DescribeConfigsRequestResource) configResource {
		return configResource{r.ResourceType, r.ResourceName}
	}
	for resource := range distinct(request.Resources, identify) {
		entries, err := h.describeResource(c, resource)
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

// describeResource lists the configs of a topic, of a group, of this broker or of its loggers, or, for an empty
// broker name, the dynamic defaults of all brokers.
func (h *configHandler) describeResource(c *caller, resource kmsg.DescribeConfigsRequestResource) ([]config.Entry, error) {
	name := resource.ResourceName
	if err := c.authorizeConfigs(opDescribeConfigs, resource.ResourceType, name); err != nil {
		return nil, err
	}
	switch resource.ResourceType {
	case kmsg.ConfigResourceTypeTopic:
		image := h.image()
		topic := image.TopicNamed(name)
		if topic == nil {
			return nil, unknownTopic(name)
		}
		replicas := len(image.Partition(metadata.TopicIDPartition{Topic: topic.ID}).OriginalReplicas())
		overrides := image.Overrides(metadata.Resource{Kind: metadata.TopicResource, Name: name})
		return describeTopicConfigs(h.settings(), overrides, replicas, internaltopic.AlwaysSyncs(name, image.Cluster().Level)), nil
	case kmsg.ConfigResourceTypeBroker:
		if name == "" {
			defaults := h.settings().WithDynamic(h.image().Overrides(metadata.Resource{Kind: metadata.BrokerResource}), nil)
			return slices.DeleteFunc(defaults.DescribeBroker(), func(e config.Entry) bool {
				return e.Source != kmsg.ConfigSourceDynamicDefaultBrokerConfig
			}), nil
		}
		if err := h.checkIsSelf(name); err != nil {
			return nil, err
		}
		return h.describeSelf(), nil
	case kmsg.ConfigResourceTypeBrokerLogger:
		return h.describeLoggers(name)
	case kmsg.ConfigResourceTypeGroupConfig:
		if name == "" {
			return nil, kafkaerr.New(kerr.InvalidRequest, "the group ID is empty")
		}
		return h.settings().DescribeGroup(h.image().GroupOverrides(name)), nil
	default:
		return nil, kafkaerr.New(kerr.InvalidRequest, "resources of type %s have no settings here", resource.ResourceType)
	}
}

// checkIsSelf refuses a request about another broker, for what only that one knows.
func (h *configHandler) checkIsSelf(broker string) error {
	if broker != strconv.Itoa(int(h.self)) {
		return kafkaerr.New(kerr.InvalidRequest, "this is broker %d, and the request must go to broker %.100q itself", h.self, broker)
	}
	return nil
}

func (h *configHandler) describeSelf() []config.Entry {
	image, settings := h.image(), h.settings()
	var advertised []string
	if self := image.Broker(h.self); self != nil {
		for _, e := range self.Endpoints {
			advertised = append(advertised, e.Listener+"://"+net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port))))
		}
	}
	brokers := max(1, len(decide.NonDrainingBrokers(image)))
	return settings.DescribeRunning(config.Running{
		ID: h.self, ClusterID: image.Cluster().ID, AdvertisedListeners: strings.Join(advertised, ","),
		Brokers: brokers, DefaultReplicationFactor: decide.DefaultFactor(settings, brokers),
	})
}

// describeTopicConfigs lists a topic's configs. It corrects the default of min.insync.replicas, which depends
// on the topic's number of replicas, and the flush.messages of a topic that always syncs.
func describeTopicConfigs(settings *config.Settings, overrides map[string]string, replicas int, alwaysSyncs bool) []config.Entry {
	entries := settings.DescribeTopic(overrides)
	for i := range entries {
		if e := &entries[i]; e.Name == "min.insync.replicas" && e.Source == kmsg.ConfigSourceDefaultConfig {
			e.Value = strconv.Itoa(int(config.DefaultMinISR(replicas)))
			e.Synonyms = []config.Synonym{{Name: e.Name, Value: e.Value, Source: e.Source}}
		} else if e.Name == "flush.messages" && e.Value != "1" && alwaysSyncs {
			e.Value, e.Source = "1", kmsg.ConfigSourceDefaultConfig
			e.Synonyms = slices.Insert(e.Synonyms, 0, config.Synonym{Name: e.Name, Value: "1", Source: e.Source})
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
	if request.IncludeDocumentation && entry.Doc != "" {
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
