package settings

import (
	"maps"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// DefaultLosses says which records the topics that do not override a setting lose by edits of r, which is a broker or
// the cluster. inForce has one broker's settings. An edit whose value cannot be read counts for nothing, since Change
// refuses it.
func (r Resource) DefaultLosses(inForce InForce, edits []Edit) []string {
	before := InForce{}
	for name, entry := range inForce {
		if topicName, unit := asTopicSetting(name); unit == 1 {
			before[topicName] = entry
		}
	}
	after := maps.Clone(before)
	for _, edit := range edits {
		name, value := edit.Name, edit.Value
		if value == nil {
			name, value = inherited(inForce[edit.Name], r.source)
		}
		exact, err := Exact(name, orEmpty(value))
		if value == nil || err != nil {
			continue
		}
		topicName, exact := inTopicTerms(name, exact)
		after[topicName] = Entry{Value: &exact}
	}
	// A topic may have a policy of its own, and so be reached by the limits of either.
	if policy := "cleanup.policy"; before.Value(policy) == after.Value(policy) {
		before[policy] = Entry{Value: new("compact,delete")}
		after[policy] = before[policy]
	}
	return losses(before, after)
}

// asTopicSetting returns the topics' name for a broker's setting, and what its number must be multiplied by.
func asTopicSetting(name string) (topicName string, unit int64) {
	name = strings.TrimPrefix(strings.TrimPrefix(name, "log."), "cleaner.")
	if longer, found := map[string]time.Duration{".minutes": time.Minute, ".hours": time.Hour}[path.Ext(name)]; found {
		return strings.TrimSuffix(name, path.Ext(name)) + ".ms", longer.Milliseconds()
	}
	return name, 1
}

// inTopicTerms returns the topics' name and value for a broker's setting.
func inTopicTerms(name, exact string) (topicName, topicValue string) {
	topicName, unit := asTopicSetting(name)
	topicValue = strings.TrimSpace(exact)
	if count, err := strconv.ParseInt(topicValue, 10, 32); err == nil && count > 0 {
		topicValue = strconv.FormatInt(count*unit, 10)
	}
	return topicName, topicValue
}

// inherited returns the name and the value that are in force once the override from a source is dropped. The value is
// nil if the broker does not say.
func inherited(entry Entry, dropped kmsg.ConfigSource) (name string, value *string) {
	for _, synonym := range entry.ConfigSynonyms {
		if synonym.Source != dropped && synonym.Value != nil {
			return synonym.Name, synonym.Value
		}
	}
	return "", nil
}
