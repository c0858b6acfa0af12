package config

import (
	"fmt"
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Settings is a broker's configuration. It is immutable.
type Settings struct {
	layers  []layer // strongest first
	static  []layer // the tail of layers that does not come from the cluster's metadata
	values  []any   // by setting.index
	topic   Topic   // of a topic without overrides
	group   Group   // of a group without overrides
	node    Node
	notices []Notice
	// level is the cluster level, on which some defaults depend.
	level int32

	ignored    []Ignored
	superseded map[*setting]*setting // to the setting that is used in its place

	protections map[string]Protection // by listener
}

// Notice is something that the operator should read at the start.
type Notice struct {
	Warning bool
	Text    string
}

// Notices lists what was accepted but may not do what its author expects.
func (s *Settings) Notices() []Notice { return slices.Clone(s.notices) }

// layer holds the keys and the unparsed values of one source. Of two layers, the stronger is the one
// that takes precedence.
type layer struct {
	source kmsg.ConfigSource
	origin string // for messages: "in server.properties"
	values map[string]string
	places map[string]string // by key: the variable's name, or FILE:LINE

	// Only a file has these.
	continued map[string]bool // by key: whether a backslash joins further lines to its value
	repeated  []Ignored       // the lines whose key is given again, without a reason
}

// occurrence is a valid value that one layer gives for a setting.
type occurrence struct {
	name   name
	text   string
	value  any
	normal string
	depth  int // index of the layer
}

// occurrences yields the values given for row, strongest first. A stronger source wins
// whichever spelling it uses; within one source the order of the spellings decides.
func (s *Settings) occurrences(row *setting) iter.Seq[occurrence] {
	return func(yield func(occurrence) bool) {
		for depth, l := range s.layers {
			if l.source != kmsg.ConfigSourceStaticBrokerConfig && !row.dynamic() {
				continue
			}
			for _, n := range row.names {
				text, given := l.values[n.key]
				if !given {
					continue
				}
				if value, normal, ok := row.read(n, text); ok && !yield(occurrence{n, text, value, normal, depth}) {
					return
				}
			}
		}
	}
}

func (s *Settings) given(row *setting) (occurrence, bool) {
	for o := range s.occurrences(row) {
		return o, true
	}
	return occurrence{}, false
}

func (s *Settings) isGiven(row *setting) bool {
	_, given := s.given(row)
	return given
}

// cite names a setting, its value and where that comes from, for a message.
func (s *Settings) cite(row *setting) string {
	if o, given := s.given(row); given {
		return s.layers[o.depth].cite(o.name.key)
	}
	return fmt.Sprintf("%s=%q (the default)", row.key(), row.fallback)
}

func (l layer) cite(key string) string {
	if MayBeSecret(key, l.values[key]) {
		return fmt.Sprintf("%s (%s)", key, l.origin)
	}
	return fmt.Sprintf("%s=%s (%s)", key, quote(l.values[key]), l.origin)
}

// quote keeps a user's text short and on one line.
func quote(text string) string {
	const longest = 200
	if len(text) > longest {
		return fmt.Sprintf("%.*q...", longest, text)
	}
	return fmt.Sprintf("%q", text)
}

// evaluate derives values, topic and group from the layers.
func (s *Settings) evaluate() {
	s.values = make([]any, len(table))
	for i, row := range table {
		if o, given := s.given(row); given {
			s.values[i] = o.value
		} else if row.unset || row == minInsyncReplicas.setting { // whose default depends on the partition
			s.values[i] = row.zero
		} else {
			s.values[i], _, _ = row.parse(s.defaultOf(row))
		}
		if row.assign != nil {
			row.assign(&s.topic, s.values[i])
		}
		if row.assignGroup != nil {
			row.assignGroup(&s.group, s.values[i])
		}
	}
}
