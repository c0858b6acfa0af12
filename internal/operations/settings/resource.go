// Package settings reads and changes the settings of topics, groups, brokers and the cluster, and the levels of a
// broker's loggers.
package settings

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/operations"
)

// Entry is one setting as a broker describes it.
type Entry = kmsg.DescribeConfigsResponseResourceConfig

// InForce holds a resource's settings by name.
type InForce map[string]Entry

// Value is empty for a setting that is absent or null.
func (f InForce) Value(name string) string { return orEmpty(f[name].Value) }

func orEmpty(text *string) string { return *cmp.Or(text, new("")) }

// Resource is something that has settings.
type Resource struct {
	// title names the resource in messages.
	title string
	// source marks the resource's own overrides.
	source   kmsg.ConfigSource
	describe func(context.Context) (InForce, error)
	alter    func(ctx context.Context, edits []wireEdit, validateOnly bool) error
}

// Topic returns a topic as a Resource.
func Topic(c *operations.Cluster, name string) Resource {
	return newResource(c, kmsg.ConfigResourceTypeTopic, name, kmsg.ConfigSourceDynamicTopicConfig, fmt.Sprintf("topic %q", name))
}

// Group returns a group as a Resource. The group need not exist.
func Group(c *operations.Cluster, name string) Resource {
	return newResource(c, kmsg.ConfigResourceTypeGroupConfig, name, kmsg.ConfigSourceGroupConfig, fmt.Sprintf("group %q", name))
}

// Broker returns a running broker as a Resource.
func Broker(c *operations.Cluster, id int32) Resource {
	return newResource(c, kmsg.ConfigResourceTypeBroker, strconv.Itoa(int(id)), kmsg.ConfigSourceDynamicBrokerConfig, fmt.Sprintf("broker %d", id))
}

// Loggers returns the loggers of a running broker as a Resource, whose settings are their levels.
func Loggers(c *operations.Cluster, id int32) Resource {
	return newResource(c, kmsg.ConfigResourceTypeBrokerLogger, strconv.Itoa(int(id)), kmsg.ConfigSourceDynamicBrokerLoggerConfig, fmt.Sprintf("the log of broker %d", id))
}

// Cluster returns the defaults of all brokers as a Resource. It reads the controller's settings first, because
// Kafka's request for the cluster's gives only the overrides.
func Cluster(c *operations.Cluster) Resource {
	r := newResource(c, kmsg.ConfigResourceTypeBroker, "", kmsg.ConfigSourceDynamicDefaultBrokerConfig, "the cluster")
	describeOverrides := r.describe
	r.describe = func(ctx context.Context) (InForce, error) {
		brokers, err := c.Admin.BrokerMetadata(ctx)
		if err != nil {
			return nil, err
		}
		inForce, err := Broker(c, brokers.Controller).describe(ctx)
		if err != nil {
			return nil, err
		}
		for name, entry := range inForce {
			if entry.Source == kmsg.ConfigSourceDynamicBrokerConfig {
				inForce[name] = withoutOwnOverride(entry)
			}
		}
		overrides, err := describeOverrides(ctx)
		for name, entry := range overrides {
			inForce[name] = entry
		}
		return inForce, err
	}
	return r
}

// withoutOwnOverride returns what a broker would have without its own override.
func withoutOwnOverride(entry Entry) Entry {
	for _, synonym := range entry.ConfigSynonyms {
		if synonym.Name == entry.Name && synonym.Source != entry.Source {
			return Entry{Name: entry.Name, Value: synonym.Value, Source: synonym.Source}
		}
	}
	return Entry{Name: entry.Name, Source: kmsg.ConfigSourceDefaultConfig}
}

func newResource(c *operations.Cluster, kind kmsg.ConfigResourceType, name string, source kmsg.ConfigSource, title string) Resource {
	broker := c.AnyBroker
	if name != "" && (kind == kmsg.ConfigResourceTypeBroker || kind == kmsg.ConfigResourceTypeBrokerLogger) {
		broker = c.Client // It routes the request to the broker that is named.
	}
	describe := func(ctx context.Context) (InForce, error) {
		response, err := (&kmsg.DescribeConfigsRequest{
			Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name}}, IncludeSynonyms: true, IncludeDocumentation: true,
		}).RequestWith(ctx, broker)
		if err != nil {
			return nil, err
		}
		inForce := InForce{}
		for _, result := range response.Resources {
			err = cmp.Or(err, operations.ResponseError(result.ErrorCode, result.ErrorMessage))
			for _, entry := range result.Configs {
				inForce[entry.Name] = entry
			}
		}
		return inForce, err
	}
	alter := func(ctx context.Context, edits []wireEdit, validateOnly bool) error {
		response, err := (&kmsg.IncrementalAlterConfigsRequest{
			Resources: []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: kind, ResourceName: name, Configs: edits}}, ValidateOnly: validateOnly,
		}).RequestWith(ctx, broker)
		if err != nil {
			return err
		}
		for _, result := range response.Resources {
			err = cmp.Or(err, operations.ResponseError(result.ErrorCode, result.ErrorMessage))
		}
		return err
	}
	return Resource{title, source, describe, alter}
}

// Read returns every setting in force.
func (r Resource) Read(ctx context.Context) (InForce, error) {
	inForce, err := r.describe(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot get the settings of %s: %w", r.title, err)
	}
	return inForce, nil
}

// Overrides reports whether the resource has set a setting by this very name. A broker gives the same
// source for each of a setting's names, such as log.retention.ms and log.retention.hours.
func (r Resource) Overrides(entry Entry) bool {
	own := func(s kmsg.DescribeConfigsResponseResourceConfigConfigSynonym) bool {
		return s.Source == r.source && s.Name == entry.Name
	}
	return entry.Source == r.source && (len(entry.ConfigSynonyms) == 0 || slices.ContainsFunc(entry.ConfigSynonyms, own))
}

// Setting is the value of a setting, and where it comes from.
type Setting struct {
	Name   string  `json:"name"`
	Value  *string `json:"value" doc:"The exact value, as Kafka's protocol has it."`
	Source string  `json:"source" doc:"topic, group, broker or cluster for an override, static for a broker's file, environment or flags, or default."`
}

// Precedence is lower for a source that overrides another.
func (s Setting) Precedence() int {
	return slices.Index([]string{"topic", "group", "broker", "cluster", "static", "default"}, s.Source)
}

var sourceNames = map[kmsg.ConfigSource]string{
	kmsg.ConfigSourceDynamicTopicConfig: "topic", kmsg.ConfigSourceDynamicBrokerConfig: "broker",
	kmsg.ConfigSourceDynamicDefaultBrokerConfig: "cluster", kmsg.ConfigSourceStaticBrokerConfig: "static",
	kmsg.ConfigSourceDefaultConfig: "default", kmsg.ConfigSourceGroupConfig: "group", kmsg.ConfigSourceDynamicBrokerLoggerConfig: "logger",
}

// SettingOf returns an entry's value and source.
func SettingOf(entry Entry) Setting {
	return Setting{entry.Name, entry.Value, sourceNames[entry.Source]}
}
