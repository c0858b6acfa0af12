// Package config turns a Kafka server.properties file, environment variables and flags into typed
// settings.
//
// Load reads each source into a layer of keys and text, resolves placeholders, checks every value, and
// returns immutable Settings. Code reads a value through its Key, as in NumPartitions.Get(settings).
// Settings.Node has the broker's identity and addresses, Settings.Topic and Settings.Group apply the overrides
// of a topic or a group, and Settings.WithDynamic applies those of brokers. All overrides are stored in the
// cluster's metadata.
//
// The table_*.go files define every setting once. That table drives parsing, DescribeConfigs and the
// configuration reference in the manual.
package config

import (
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// setting is one row of the table.
type setting struct {
	index     int
	section   section
	names     []name // broker-level spellings, strongest first; none if only topics or groups have the setting
	topicName string // empty if topics cannot override it
	groupName string // empty if groups cannot override it
	fallback  string
	unset     bool // there is no default, so fallback is not parsed and the value is zero
	doc       string
	// live means that a running broker follows changes of the setting, although the rest of its section is static.
	live bool
	// describedIfSet keeps a topic's default out of DescribeConfigs.
	describedIfSet bool
	// emptyIsText means that an empty default is described as empty text, and not as null.
	emptyIsText bool
	// isAdded, unless it is nil, picks the values that need version.LevelAddedSettings as overrides.
	isAdded func(value any) bool
	// brokerKeyIsAdded means that every value needs that level as an override of brokers.
	brokerKeyIsAdded bool
	// least and most, where they are not nil, are the broker's settings that bound a group's override.
	least, most *setting

	wireType kmsg.ConfigType
	allowed  string
	parse    func(text string) (value any, normal string, ok bool)
	zero     any

	assign      func(*Topic, any) // nil if the setting is no field of Topic
	assignGroup func(*Group, any) // nil if the setting is no field of Group
}

// name is one of the keys under which a setting can be given, such as log.retention.hours for
// log.retention.ms. A positive unit converts a value under this key into the unit of the setting's
// first key.
type name struct {
	key  string
	unit int64
}

type section int

const (
	sectionNode section = iota
	sectionKafkaNode
	sectionCluster
	sectionRequests
	sectionSecurity
	sectionListener
	sectionStorage
	sectionRemote
	sectionGroups
	sectionTransactions
	sectionQuotas
	sectionBalance
	sectionThrottle
	sectionTopic
	sectionTopicIgnored
	sectionGroup
	sectionGroupBounds
	sectionGroupFixed
	sectionGroupIgnored
)

// The table is filled while the package's variables are initialised and never changes after.
var (
	table       []*setting
	byKey       = map[string]*setting{}
	byTopicName = map[string]*setting{}
	byGroupName = map[string]*setting{}
)

// Scope is the kind of resource that an override is for. Each kind has its own names for the settings.
type Scope int

// The scopes. OfBroker is also that of the cluster's defaults.
const (
	OfBroker Scope = iota
	OfTopic
	OfGroup
)

func (scope Scope) rows() map[string]*setting {
	return [...]map[string]*setting{OfBroker: byKey, OfTopic: byTopicName, OfGroup: byGroupName}[scope]
}

// Key reads one setting as its Go type.
type Key[T any] struct{ *setting }

// Get returns the value in force. It does not allocate; a slice must not be modified.
func (k Key[T]) Get(s *Settings) T { return s.values[k.index].(T) }

func register[T any](row *setting, k kind[T]) Key[T] {
	var zero T
	row.index, row.zero = len(table), zero
	row.wireType, row.allowed = k.wireType, k.allowed
	row.parse = func(text string) (any, string, bool) { return k.parse(text) }
	if row.fallback == "" {
		_, _, ok := k.parse("")
		row.unset = !ok
	}
	table = append(table, row)
	for _, n := range row.names {
		byKey[n.key] = row
	}
	if row.topicName != "" {
		byTopicName[row.topicName] = row
	}
	if row.groupName != "" {
		byGroupName[row.groupName] = row
	}
	return Key[T]{row}
}

// define adds a setting that a broker reads when it starts.
func define[T any](in section, key string, k kind[T], fallback, doc string, synonyms ...name) Key[T] {
	return register(&setting{section: in, names: append([]name{{key: key}}, synonyms...), fallback: fallback, doc: doc}, k)
}

// changesLive lets the cluster's metadata override a broker's setting.
func (k Key[T]) changesLive() Key[T] {
	k.live = true
	return k.added()
}

// describedEmpty has an empty default described as empty text, as Kafka does for this setting.
func (k Key[T]) describedEmpty() Key[T] {
	k.emptyIsText = true
	return k
}

// unknownToKafka marks a topic setting of Ikada's own. Its default is not described, because tools copy a topic by
// creating one with all that is, and Kafka would refuse that.
func (k Key[T]) unknownToKafka() Key[T] {
	k.describedIfSet = true
	return k.added()
}

func (row *setting) key() string { return row.names[0].key }

// dynamic says whether the cluster's metadata may override the broker's own value.
func (row *setting) dynamic() bool {
	return row.live || row.section == sectionTopic || row.section == sectionBalance || row.section == sectionThrottle
}

// read parses text as given under the spelling n. The normal form is in the first spelling's unit.
func (row *setting) read(n name, text string) (value any, normal string, ok bool) {
	if n.unit > 0 {
		count, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			return nil, "", false
		}
		if count > 0 { // -1 means "no limit" in every unit
			count *= n.unit
		}
		text = strconv.FormatInt(count, 10)
	}
	return row.parse(text)
}

// findRow returns the table's row for a key. For a key of the form listener.name.NAME.KEY it also
// returns NAME, as the key spells it.
func findRow(key string) (row *setting, listener string) {
	rest, forListener := strings.CutPrefix(key, listenerKeyPrefix)
	if !forListener {
		return byKey[key], ""
	}
	for _, row := range table {
		if row.section != sectionListener {
			continue
		}
		if listener, found := strings.CutSuffix(rest, "."+row.key()); found {
			return row, listener
		}
	}
	return nil, ""
}
