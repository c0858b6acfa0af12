package config

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// readOverride parses the override of a topic or a group, which owner names for the messages.
func (row *setting) readOverride(owner, key, text string) (value any, normal string, err error) {
	value, normal, ok := row.parse(strings.TrimSpace(text))
	switch {
	case !ok:
		return nil, "", kafkaerr.New(kerr.InvalidConfig, "invalid %s setting %s=%s: it must be %s", owner, key, quote(text), row.allowed)
	case row.section == sectionGroupFixed && normal != row.fallback:
		return nil, "", kafkaerr.New(kerr.InvalidConfig, "%s setting %s=%s cannot be honoured: %s, so it must be %q", owner, key, quote(text), row.doc, row.fallback)
	}
	return value, normal, nil
}

// Inherited is the value of a list setting where it is not overridden. It refuses a setting that is no list.
func (s *Settings) Inherited(scope Scope, key string) (string, error) {
	row := scope.rows()[key]
	if row == nil || row.wireType != kmsg.ConfigTypeList {
		return "", kafkaerr.New(kerr.InvalidConfig, "%s is not a list setting, so items cannot be appended to it or subtracted", quote(key))
	}
	return s.describe(row).Value, nil
}

// NormalItem returns an item of a list setting in the spelling in which it is stored. So two items are the same
// exactly if the setting takes them to be, whether or not it minds their case.
func NormalItem(scope Scope, key, item string) string {
	item = strings.TrimSpace(item)
	if row := scope.rows()[key]; row != nil {
		if _, normal, ok := row.parse(item); ok {
			return normal
		}
	}
	return item
}
