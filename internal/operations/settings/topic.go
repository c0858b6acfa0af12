package settings

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/config"
)

// Value is the value of a setting in two spellings.
type Value struct {
	Exact string `json:"exact" doc:"As Kafka's protocol has it."`
	Human string `json:"human" doc:"The same value in human units, such as 7 d. Either spelling can be sent back."`
}

func valueOf(name, exact string) *Value { return &Value{exact, Human(name, exact)} }

// TopicSetting is a setting with what a person needs in order to change it.
type TopicSetting struct {
	Setting
	Human       string `json:"human" doc:"The value in human units, such as 7 d. It can be sent back as it is."`
	Kind        string `json:"kind" enum:"duration,size,boolean,other"`
	Default     *Value `json:"default,omitempty" doc:"What the topic has without an override. It is left out if the broker does not say."`
	Description string `json:"description"`
}

// DescribeTopic lists the settings of a topic that has the given replication factor, by name.
func DescribeTopic(inForce InForce, replicationFactor int) (all []TopicSetting) {
	for _, name := range slices.Sorted(maps.Keys(inForce)) {
		entry := inForce[name]
		setting := TopicSetting{
			Setting: SettingOf(entry), Human: Human(name, orEmpty(entry.Value)), Kind: "other",
			Default: topicDefault(entry, replicationFactor), Description: orEmpty(entry.Documentation),
		}
		switch {
		case entry.ConfigType == kmsg.ConfigTypeBoolean:
			setting.Kind = "boolean"
		case unitOf(name) == millis:
			setting.Kind = "duration"
		case unitOf(name) == bytes:
			setting.Kind = "size"
		}
		all = append(all, setting)
	}
	return all
}

// topicDefault returns what a topic would have without its override. It is nil if no broker setting holds that.
func topicDefault(entry Entry, replicationFactor int) *Value {
	if entry.Value != nil && entry.Source != kmsg.ConfigSourceDynamicTopicConfig {
		return valueOf(entry.Name, orEmpty(entry.Value))
	}
	for _, synonym := range entry.ConfigSynonyms {
		exact := orEmpty(synonym.Value)
		if synonym.Source == kmsg.ConfigSourceDynamicTopicConfig {
			continue
		}
		if entry.Name == "min.insync.replicas" && synonym.Source == kmsg.ConfigSourceDefaultConfig {
			exact = strconv.Itoa(int(config.DefaultMinISR(replicationFactor)))
		}
		_, exact = inTopicTerms(synonym.Name, exact)
		return valueOf(entry.Name, exact)
	}
	return nil
}

// Preview says what edits of a topic's settings would do.
type Preview struct {
	Changes  []Change `json:"changes"`
	Losses   []string `json:"losses" doc:"Which records the brokers will delete because of the changes. It is empty if there are none."`
	Warnings []string `json:"warnings" doc:"What else the changes put at risk."`
}

// Change is the value of one setting before and after.
type Change struct {
	Name   string `json:"name"`
	Before *Value `json:"before,omitempty" doc:"Left out for a default that the broker does not state."`
	After  *Value `json:"after,omitempty" doc:"Left out for a default that the broker does not state."`
}

// PreviewTopic has the cluster check edits of a topic, and changes nothing.
func (r Resource) PreviewTopic(ctx context.Context, before InForce, replicationFactor int, edits []Edit) (preview Preview, _ error) {
	exact, err := r.send(ctx, before, edits, true)
	if err != nil {
		return preview, err
	}
	after := maps.Clone(before)
	for _, edit := range exact {
		change := Change{Name: edit.Name, After: topicDefault(before[edit.Name], replicationFactor)}
		if _, described := before[edit.Name]; described {
			change.Before = valueOf(edit.Name, before.Value(edit.Name))
		}
		if edit.Value != nil {
			change.After = valueOf(edit.Name, strings.TrimSpace(*edit.Value))
		}
		if delete(after, edit.Name); change.After != nil {
			after[edit.Name] = Entry{Value: &change.After.Exact}
		}
		preview.Changes = append(preview.Changes, change)
	}
	preview.Losses, preview.Warnings = losses(before, after), risks(before, after, replicationFactor)
	return preview, nil
}
