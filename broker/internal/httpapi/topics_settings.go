package httpapi

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/settings"
	"github.com/ikada-io/ikada/internal/operations/topics"
)

func (s *server) addTopicSettingsRoutes() {
	const path = "/topics/{topic}/settings"
	handle(s, route{method: http.MethodGet, path: path, id: "listTopicSettings", tag: topicsTag, summary: "List a topic's settings"}, listTopicSettings)
	handle(s, route{
		method: http.MethodPost, path: path + "/preview", id: "previewTopicSettings", tag: topicsTag, preview: true,
		summary: "Check changes of a topic's settings, and say which records they delete",
	}, previewTopicSettings)
	handle(s, route{
		method: http.MethodPatch, path: path, id: "changeTopicSettings", tag: topicsTag, summary: "Change a topic's settings",
		description: "The changes are made together or not at all. The result lists the settings that they name.",
	}, changeTopicSettings)
}

var settingOrders = orders[settings.TopicSetting]{
	"name":   by(func(s settings.TopicSetting) string { return s.Name }),
	"source": by(settings.TopicSetting.Precedence),
}

type topicSettingsRequest struct {
	TopicPath
	ListQuery
}

type topicSettings struct {
	Items     []settings.TopicSetting `json:"items"`
	Total     int                     `json:"total" doc:"How many items match, before skip and limit."`
	MayChange bool                    `json:"may_change" doc:"Whether the ACLs allow the caller to change them."`
	Warnings  []string                `json:"warnings" doc:"What the broker could not find out."`
}

func readTopicSettings(ctx context.Context, c *operations.Cluster, name string) (topics.Found, settings.InForce, error) {
	topic, err := topics.Find(ctx, c, name)
	if err != nil {
		return topic, nil, err
	}
	inForce, err := settings.Topic(c, name).Read(ctx)
	return topic, inForce, err
}

func listTopicSettings(ctx context.Context, c *operations.Cluster, in *topicSettingsRequest) (topicSettings, error) {
	topic, inForce, err := readTopicSettings(ctx, c, in.Topic)
	if err != nil {
		return topicSettings{}, err
	}
	page, err := listOf(in.ListQuery, settings.DescribeTopic(inForce, topic.ReplicationFactor), func(s settings.TopicSetting) string { return s.Name }, settingOrders)
	return topicSettings{Items: page.Items, Total: page.Total, MayChange: topic.May(kmsg.ACLOperationAlterConfigs)}, err
}

type settingChanges struct {
	Set   map[string]string `json:"set,omitempty" doc:"Overrides by name. A value may be in human units, such as 7 d, 1 GiB or forever."`
	Reset []string          `json:"reset,omitempty" maxItems:"1000" doc:"The names of the overrides to drop."`
}

func (c settingChanges) edits() (edits []settings.Edit, _ error) {
	for _, name := range slices.Sorted(maps.Keys(c.Set)) {
		edits = append(edits, settings.Edit{Name: name, Value: new(c.Set[name])})
	}
	for _, name := range c.Reset {
		edits = append(edits, settings.Edit{Name: name})
	}
	if edits == nil {
		return nil, operations.Invalid("name a setting to set or to reset")
	}
	return edits, nil
}

func previewTopicSettings(ctx context.Context, c *operations.Cluster, in *topicRequest[settingChanges]) (settings.Preview, error) {
	edits, err := in.Body.edits()
	if err != nil {
		return settings.Preview{}, err
	}
	topic, before, err := readTopicSettings(ctx, c, in.Topic)
	if err != nil {
		return settings.Preview{}, err
	}
	return settings.Topic(c, in.Topic).PreviewTopic(ctx, before, topic.ReplicationFactor, edits)
}

func changeTopicSettings(ctx context.Context, c *operations.Cluster, in *topicRequest[settingChanges]) (result list[settings.TopicSetting], _ error) {
	edits, err := in.Body.edits()
	if err != nil {
		return result, err
	}
	topic, before, err := readTopicSettings(ctx, c, in.Topic)
	if err != nil {
		return result, err
	}
	after, unread, err := settings.Topic(c, in.Topic).Change(ctx, before, edits)
	maps.DeleteFunc(after, func(name string, _ settings.Entry) bool {
		return !slices.ContainsFunc(edits, func(edit settings.Edit) bool { return edit.Name == name })
	})
	return list[settings.TopicSetting]{Items: settings.DescribeTopic(after, topic.ReplicationFactor), Total: len(after), Warnings: sentences(unread)}, err
}
