package config

import (
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Entry is one setting as DescribeConfigs reports it.
type Entry struct {
	Name, Value, Doc string
	Null, ReadOnly   bool
	Sensitive        bool // and so Null, with no Synonyms
	Source           kmsg.ConfigSource
	Type             kmsg.ConfigType
	Synonyms         []Synonym // every value given for the setting, strongest first
}

// Synonym is a value that one source gives for a setting under one of its names.
type Synonym struct {
	Name, Value string
	Source      kmsg.ConfigSource
}

// DescribeTopic lists every topic setting, in order of name. If min.insync.replicas is set nowhere, it
// is shown with the default for three or more replicas.
func (s *Settings) DescribeTopic(overrides map[string]string) []Entry {
	return s.describeOverridden(OfTopic, kmsg.ConfigSourceDynamicTopicConfig, overrides)
}

// DescribeGroup lists every group setting, in order of name. An override beyond this broker's bounds is shown
// as the bound, which is what Group makes of it.
func (s *Settings) DescribeGroup(overrides map[string]string) []Entry {
	return s.describeOverridden(OfGroup, kmsg.ConfigSourceGroupConfig, overrides)
}

// describeOverridden leaves out the settings without a value, and a topic's defaults that the cluster's level does
// not allow yet, because tools copy a topic by creating one with all that is described. A value from the broker's
// file is in effect at any level, so it is always shown.
func (s *Settings) describeOverridden(scope Scope, source kmsg.ConfigSource, overrides map[string]string) []Entry {
	entries := make([]Entry, 0, len(scope.rows()))
	for key, row := range scope.rows() {
		entry := s.describe(row)
		entry.Name, entry.ReadOnly = key, false
		if scope == OfGroup && row.names == nil && !entry.Null { // No broker setting holds the default.
			entry.Synonyms = []Synonym{{key, entry.Value, entry.Source}}
		}
		text, overridden := overrides[key]
		if value, normal, ok := row.parse(text); overridden && ok {
			if bound := s.crossedBound(row, value); bound != nil {
				normal = s.describe(bound).Value
			}
			entry.Value, entry.Null, entry.Source = normal, false, source
			entry.Synonyms = slices.Insert(entry.Synonyms, 0, Synonym{key, text, source})
		} else if row.unset || scope == OfTopic && !s.isGiven(row) && (row.describedIfSet || !row.existsAt(s.level, scope, entry.Value)) {
			continue
		}
		entries = append(entries, entry)
	}
	return sortedByName(entries)
}

// DescribeBroker lists every broker setting under each of its names, by name.
func (s *Settings) DescribeBroker() []Entry {
	entries := make([]Entry, 0, len(byKey))
	for _, row := range table {
		entry := s.describe(row)
		for _, n := range row.names {
			entries = append(entries, entry.spelledAs(n))
		}
	}
	return sortedByName(entries)
}

func (s *Settings) describe(row *setting) Entry {
	// Empty text as a default means "none", which Kafka describes as null.
	noDefault := row.unset || row.fallback == "" && row.wireType == kmsg.ConfigTypeString && !row.emptyIsText
	entry := Entry{
		Value: s.defaultOf(row), Null: noDefault, Source: kmsg.ConfigSourceDefaultConfig,
		Doc: row.doc, Type: row.wireType, ReadOnly: !row.dynamic(),
	}
	for o := range s.occurrences(row) {
		source := s.layers[o.depth].source
		if entry.Synonyms == nil {
			entry.Value, entry.Null, entry.Source = o.normal, false, source
		}
		entry.Synonyms = append(entry.Synonyms, Synonym{o.name.key, o.text, source})
	}
	if row.names != nil && !noDefault {
		entry.Synonyms = append(entry.Synonyms, Synonym{row.key(), s.defaultOf(row), kmsg.ConfigSourceDefaultConfig})
	}
	misplaced := func(given Synonym) bool { return MayBeSecret(given.Name, given.Value) }
	if row.secret() || slices.Contains(secretFiles, row) && slices.ContainsFunc(entry.Synonyms, misplaced) {
		entry.Value, entry.Null, entry.Sensitive, entry.Synonyms = "", true, true, nil
	}
	return entry
}

// spelledAs gives the value in the unit of n, or null if it is no whole number of those.
func (e Entry) spelledAs(n name) Entry {
	e.Name = n.key
	if n.unit == 0 {
		return e
	}
	e.Type = kmsg.ConfigTypeInt
	if ms, _ := strconv.ParseInt(e.Value, 10, 64); ms > 0 && ms%n.unit == 0 {
		e.Value = strconv.FormatInt(ms/n.unit, 10)
	} else if ms > 0 {
		e.Value, e.Null = "", true
	}
	return e
}

func sortedByName(entries []Entry) []Entry {
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries
}
