package decide

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// maxSettingBytes keeps a value within what every version of DescribeConfigs can carry.
const maxSettingBytes = math.MaxInt16

// These limit the groups that have overrides. Such a group need not exist, so the coordinators' limits do not cover it.
const (
	maxConfiguredGroups = 100_000
	maxGroupIDBytes     = 4096
)

// ConfigChange changes the settings of one topic, broker or group. Either all of its edits apply, or none.
type ConfigChange struct {
	Resource metadata.Resource `cbor:"1,keyasint"`
	// Replace discards the resource's existing overrides first, as the older AlterConfigs API does.
	Replace bool         `cbor:"2,keyasint,omitempty"`
	Edits   []ConfigEdit `cbor:"3,keyasint,omitempty"`
}

// ConfigEdit changes one setting, as in IncrementalAlterConfigs (KIP-339).
type ConfigEdit struct {
	Key   string                        `cbor:"1,keyasint"`
	Op    kmsg.IncrementalAlterConfigOp `cbor:"2,keyasint,omitempty"`
	Value string                        `cbor:"3,keyasint,omitempty"`
}

// AlterConfigsRequest is the request of AlterConfigs.
type AlterConfigsRequest struct {
	Changes      []ConfigChange `cbor:"1,keyasint,omitempty"`
	ValidateOnly bool           `cbor:"2,keyasint,omitempty"`
}

// clusterDefaults is the resource that holds the dynamic settings of all brokers (KIP-226).
var clusterDefaults = metadata.Resource{Kind: metadata.BrokerResource}

// AlterConfigs applies each change on its own, and returns an error, or nil, for each.
func AlterConfigs(d *Draft, request AlterConfigsRequest) ([]*kafkaerr.Error, error) {
	if request.ValidateOnly {
		d = d.scratch()
	}
	refusals := make([]*kafkaerr.Error, len(request.Changes))
	for i, change := range request.Changes {
		refusals[i] = kafkaerr.Of(alterResource(d, change))
	}
	return refusals, nil
}

func alterResource(d *Draft, change ConfigChange) error {
	if err := checkResource(d.image, change.Resource); err != nil {
		return err
	}
	values, err := applyEdits(d, change)
	if err == nil {
		values, err = checkOverrides(d, change.Resource, values)
	}
	if err == nil {
		err = cmp.Or(checkMirrorSettings(d.image, change.Resource, values), checkAuditTopicSettings(d.image, change.Resource, values))
	}
	if err == nil && change.Resource.Kind == metadata.TopicResource {
		err = changeTiering(d, d.image.TopicNamed(change.Resource.Name), values)
	}
	if err != nil || maps.Equal(values, d.image.Overrides(change.Resource)) {
		return err
	}
	d.write(metadata.Record{Config: &metadata.Config{Resource: change.Resource, Values: values}})
	if change.Resource == clusterDefaults {
		resetMinISRs(d, d.image.Partitions())
	} else if change.Resource.Kind == metadata.TopicResource {
		resetMinISRs(d, d.image.PartitionsOf(d.image.TopicNamed(change.Resource.Name).ID))
	}
	return nil
}

var scopes = map[metadata.ResourceKind]config.Scope{
	metadata.TopicResource: config.OfTopic, metadata.BrokerResource: config.OfBroker, metadata.GroupResource: config.OfGroup,
}

// checkResource fails unless the topic or broker exists, or a group could have the name. A broker ID must be in
// its canonical form, because overrides stored under a name such as "01" would never be found.
func checkResource(image *metadata.Image, resource metadata.Resource) error {
	if resource.Kind == metadata.GroupResource {
		if resource.Name == "" || len(resource.Name) > maxGroupIDBytes {
			return kafkaerr.New(kerr.InvalidRequest, "a group ID has 1 to %d bytes, and this one has %d", maxGroupIDBytes, len(resource.Name))
		}
		return nil
	}
	if resource.Kind == metadata.TopicResource {
		if _, refused := findTopic(image, TopicRef{Name: resource.Name}); refused != nil {
			return refused
		}
		return nil
	}
	id, _ := strconv.ParseInt(resource.Name, 10, 32)
	if resource != clusterDefaults && (image.Broker(int32(id)) == nil || resource != brokerResource(int32(id))) {
		return kafkaerr.New(kerr.InvalidRequest, "no broker with the ID %.100q is registered", resource.Name)
	}
	return nil
}

func brokerResource(id int32) metadata.Resource {
	return metadata.Resource{Kind: metadata.BrokerResource, Name: strconv.Itoa(int(id))}
}

// applyEdits returns the resource's overrides after the edits, not yet validated.
func applyEdits(d *Draft, change ConfigChange) (map[string]string, error) {
	values := map[string]string{}
	if !change.Replace {
		maps.Copy(values, d.image.Overrides(change.Resource))
	}
	for _, edit := range change.Edits {
		switch edit.Op {
		case kmsg.IncrementalAlterConfigOpSet:
			values[edit.Key] = edit.Value
		case kmsg.IncrementalAlterConfigOpDelete:
			delete(values, edit.Key)
		case kmsg.IncrementalAlterConfigOpAppend, kmsg.IncrementalAlterConfigOpSubtract:
			list, err := d.Settings().Inherited(scopes[change.Resource.Kind], edit.Key)
			if err != nil {
				return nil, err
			}
			if own, overridden := values[edit.Key]; overridden {
				list = own
			}
			values[edit.Key] = editList(scopes[change.Resource.Kind], list, edit)
		default:
			return nil, kafkaerr.New(kerr.InvalidRequest, "%d is not an operation on a setting", edit.Op)
		}
	}
	return values, nil
}

// editList appends to or subtracts from a comma-separated list. The result may have repeated or empty
// items, which validation removes afterwards.
func editList(scope config.Scope, list string, edit ConfigEdit) string {
	if edit.Op == kmsg.IncrementalAlterConfigOpAppend {
		return list + "," + edit.Value
	}
	unwanted := map[string]bool{}
	for item := range strings.SplitSeq(edit.Value, ",") {
		unwanted[config.NormalItem(scope, edit.Key, item)] = true
	}
	isUnwanted := func(item string) bool { return unwanted[config.NormalItem(scope, edit.Key, item)] }
	return strings.Join(slices.DeleteFunc(strings.Split(list, ","), isUnwanted), ",")
}

func checkValueSizes(values map[string]string) error {
	for key, value := range values {
		if len(value) > maxSettingBytes {
			return kafkaerr.New(kerr.InvalidConfig, "the value of %.200q has %d bytes, and the limit is %d", key, len(value), maxSettingBytes)
		}
	}
	return nil
}

// checkOverrides validates a resource's whole set of overrides, and returns it in canonical form.
func checkOverrides(d *Draft, resource metadata.Resource, values map[string]string) (normal map[string]string, err error) {
	if err := checkValueSizes(values); err != nil {
		return nil, err
	}
	if resource.Kind == metadata.TopicResource {
		return checkTopicOverrides(d, resource.Name, values)
	}
	if resource.Kind == metadata.GroupResource {
		return checkGroupOverrides(d, resource.Name, values)
	}
	if normal, err = config.CheckBroker(values, resource == clusterDefaults); err != nil {
		return nil, err
	}
	if err := cmp.Or(config.CheckLevel(config.OfBroker, normal, d.image.Cluster().Level), checkCordon(d.image, resource, normal)); err != nil {
		return nil, err
	}
	if resource != clusterDefaults {
		defaults := d.image.Overrides(clusterDefaults)
		return normal, cmp.Or(d.static.WithDynamic(defaults, normal).CheckDynamic(), config.CheckReachable(defaults, normal))
	}
	err = cmp.Or(d.static.WithDynamic(normal, nil).CheckDynamic(), config.CheckReachable(normal, nil))
	for broker := range d.image.Brokers() {
		if own := d.image.Overrides(brokerResource(broker.ID)); own != nil && err == nil {
			err = config.CheckReachable(normal, own)
		}
	}
	return normal, err
}

// checkGroupOverrides validates a group's overrides against the controller's bounds, and returns them in canonical form.
func checkGroupOverrides(d *Draft, group string, values map[string]string) (map[string]string, error) {
	normal, err := d.static.CheckGroup(values)
	if err != nil {
		return nil, err
	}
	if topic := normal[config.DeadLetterTopicKey]; strings.HasPrefix(topic, "__") {
		return nil, kafkaerr.New(kerr.InvalidConfig, "%s cannot start with __, which marks internal topics", config.DeadLetterTopicKey)
	} else if err := CheckTopicName(topic); topic != "" && err != nil {
		return nil, kafkaerr.New(kerr.InvalidConfig, "invalid %s: %v", config.DeadLetterTopicKey, err)
	}
	if len(normal) > 0 && d.image.GroupOverrides(group) == nil && d.image.ConfiguredGroupCount() >= maxConfiguredGroups {
		return nil, kafkaerr.New(kerr.PolicyViolation, "the cluster has its limit of %d groups with settings of their own", maxConfiguredGroups)
	}
	return normal, config.CheckLevel(config.OfGroup, normal, d.image.Cluster().Level)
}
