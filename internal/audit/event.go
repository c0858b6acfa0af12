// Package audit defines the events of the audit trail. The same Event waits in the metadata as CBOR, and is a record of
// the audit topic and an item of 'ikada audit -o json' as JSON, so its keys and field names must never change.
package audit

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Kind is a part of the trail, and the number of the audit topic's partition that holds it. Each has its own limits, so
// that a flood of one cannot displace another.
type Kind int32

const (
	// Changes holds the changes to the metadata, and what administrators do to brokers.
	Changes Kind = iota
	// Offsets holds the changes to groups' offsets and to log start offsets, which applications make too.
	Offsets
	// Refusals holds the failed logins, the denials and the changes that failed.
	Refusals
	// Kinds is the number of kinds.
	Kinds
)

func (k Kind) String() string { return [...]string{"changes", "offsets", "refusals"}[k] }

// Valid reports whether k is one of the kinds.
func (k Kind) Valid() bool { return k >= 0 && k < Kinds }

// ParseKinds returns the kind of that name, or every kind for "all" and "".
func ParseKinds(name string) (kinds []Kind, err error) {
	for kind := range Kinds {
		if name == "" || name == "all" || name == kind.String() {
			kinds = append(kinds, kind)
		}
	}
	if kinds == nil {
		return nil, fmt.Errorf("the kind %.100q must be all, changes, offsets or refusals", name)
	}
	return kinds, nil
}

// The outcomes of an Event.
const (
	Succeeded = "succeeded"
	Failed    = "failed"
	Denied    = "denied"
	// Partial means that the change took effect for some of the resource's partitions.
	Partial = "partial"
	// Started is recorded before a change outside the metadata. An event with the same ID follows with the outcome.
	Started = "started"
	// Unknown means that the broker stopped waiting for a change that may still take effect.
	Unknown = "unknown"
)

// The effects of an Event on its resource.
const (
	Created = "created"
	Altered = "altered"
	Deleted = "deleted"
)

// The types of resource.
const (
	Topic       = "topic"
	Group       = "group"
	Transaction = "transactional-id"
	User        = "user"
	Quota       = "quota"
	Broker      = "broker"
	Logger      = "logger"
	Link        = "link"
	Backup      = "backup"
	Cluster     = "cluster"
)

const (
	// Self is the user of what the cluster does by itself. No client has this name, because a principal has a type.
	Self = "ikada"
	// Login is the action of a failed login.
	Login = "login"
	// Hidden stands for a secret value.
	Hidden = "(secret)"
)

// Actor says who made a request, from where, and what the request was.
type Actor struct {
	// User is a principal, or Self.
	User string `cbor:"1,keyasint" json:"user"`
	// Address is the client's IP:PORT.
	Address  string `cbor:"2,keyasint,omitempty" json:"address,omitempty"`
	Listener string `cbor:"3,keyasint,omitempty" json:"listener,omitempty"`
	ClientID string `cbor:"4,keyasint,omitempty" json:"client_id,omitempty"`
	// Broker took the request. It is -1 for Self.
	Broker int32 `cbor:"5,keyasint" json:"broker"`
	// Action is the name of a Kafka API or of one of Ikada's operations, or Login.
	Action string `cbor:"6,keyasint" json:"action"`
}

// Resource is what an Event is about.
type Resource struct {
	Type string `cbor:"1,keyasint,omitempty" json:"resource_type,omitempty"`
	Name string `cbor:"2,keyasint,omitempty" json:"resource,omitempty"`
}

func (r Resource) String() string { return strings.TrimSuffix(r.Type+":"+r.Name, ":") }

// ACLResource returns the trail's name for a resource that ACLs protect.
func ACLResource(kind kmsg.ACLResourceType, name string) Resource {
	switch kind {
	case kmsg.ACLResourceTypeTopic:
		return Resource{Type: Topic, Name: name}
	case kmsg.ACLResourceTypeGroup:
		return Resource{Type: Group, Name: name}
	case kmsg.ACLResourceTypeTransactionalId:
		return Resource{Type: Transaction, Name: name}
	case kmsg.ACLResourceTypeCluster:
		return Resource{Type: Cluster}
	}
	return Resource{Type: strings.ReplaceAll(strings.ToLower(kind.String()), "_", "-"), Name: name}
}

// Change is one property's value before and after. Nil means that it had or has none.
type Change struct {
	Name string  `cbor:"1,keyasint" json:"name"`
	Old  *string `cbor:"2,keyasint,omitempty" json:"old"`
	New  *string `cbor:"3,keyasint,omitempty" json:"new"`
}

// String returns NAME=NEW, followed by the old value if there was one.
func (c Change) String() string {
	switch {
	case c.Old == nil && c.New == nil:
		return c.Name
	case c.Old == nil:
		return c.Name + "=" + *c.New
	case c.New == nil:
		return c.Name + " removed (was " + *c.Old + ")"
	}
	return c.Name + "=" + *c.New + " (was " + *c.Old + ")"
}

// Event is one request's effect on one resource, or a refusal.
type Event struct {
	ID       string `cbor:"1,keyasint" json:"id"`
	Time     Time   `cbor:"2,keyasint" json:"time"`
	Actor    `cbor:"3,keyasint"`
	Resource `cbor:"4,keyasint"`
	Effect   string   `cbor:"5,keyasint,omitempty" json:"effect,omitempty"`
	Changes  []Change `cbor:"6,keyasint,omitempty" json:"changes,omitempty"`
	Outcome  string   `cbor:"7,keyasint" json:"outcome"`
	Error    string   `cbor:"8,keyasint,omitempty" json:"error,omitempty"`
	// Count is set for refusals. It is how many the event stands for.
	Count int64 `cbor:"9,keyasint,omitempty" json:"count,omitempty"`
}

// FirstDetails lists the effect, at most so many changes, the error and the count as phrases for people.
func (e Event) FirstDetails(changes int) (phrases []string) {
	if e.Effect != "" && e.Effect != Altered {
		phrases = append(phrases, e.Effect)
	}
	for _, change := range e.Changes[:min(len(e.Changes), changes)] {
		phrases = append(phrases, change.String())
	}
	if len(e.Changes) > changes {
		phrases = append(phrases, fmt.Sprintf("%d more, which 'ikada audit -o json' lists", len(e.Changes)-changes))
	}
	if e.Error != "" {
		phrases = append(phrases, e.Error)
	}
	if e.Count > 1 {
		phrases = append(phrases, strconv.FormatInt(e.Count, 10)+" times")
	}
	return phrases
}

// Time is in Unix milliseconds. In JSON it is RFC 3339 text in UTC.
type Time int64

// At converts a time.Time.
func At(t time.Time) Time { return Time(t.UnixMilli()) }

func (t Time) String() string {
	return time.UnixMilli(int64(t)).UTC().Format("2006-01-02T15:04:05.000Z")
}

// MarshalJSON implements json.Marshaler.
func (t Time) MarshalJSON() ([]byte, error) { return json.Marshal(t.String()) }

// UnmarshalJSON implements json.Unmarshaler.
func (t *Time) UnmarshalJSON(data []byte) error {
	var parsed time.Time
	err := parsed.UnmarshalJSON(data)
	*t = At(parsed)
	return err
}

// These limit the size of an event, in bytes.
const (
	maxNameBytes    = 512
	maxValueBytes   = 4096
	maxChangesBytes = 32 << 10
	// eventOverhead and changeOverhead are roughly what JSON adds to the text of an Event and of a Change.
	eventOverhead  = 200
	changeOverhead = 30
)

// Size estimates the bytes that the event takes. Every broker must get the same result, because the metadata's limits
// rest on it.
func (e *Event) Size() int {
	size := eventOverhead + len(e.User) + len(e.Address) + len(e.Listener) + len(e.ClientID) + len(e.Action) + len(e.Name) + len(e.Error)
	for _, change := range e.Changes {
		size += change.size()
	}
	return size
}

func (c Change) size() int {
	size := changeOverhead + len(c.Name)
	for _, value := range [...]*string{c.Old, c.New} {
		if value != nil {
			size += len(*value)
		}
	}
	return size
}

// Normalized returns the event as it is recorded. Its text is printable and bounded, so that no reader of the trail has
// to defend itself. An event with many changes becomes several, so that none is lost.
func (e Event) Normalized() (parts []Event) {
	for _, text := range [...]*string{&e.User, &e.Listener, &e.ClientID, &e.Action, &e.Name, &e.Error} {
		*text = printable(*text, maxNameBytes)
	}
	changes, size := e.Changes, 0
	e.Changes = nil
	for _, change := range changes {
		change = Change{printable(change.Name, maxNameBytes), printableValue(change.Old), printableValue(change.New)}
		if size += change.size(); size > maxChangesBytes {
			parts, size = append(parts, e), change.size()
			e.Changes = nil
		}
		e.Changes = append(e.Changes, change)
	}
	return append(parts, e)
}

func printableValue(value *string) *string {
	if value == nil {
		return nil
	}
	return new(printable(*value, maxValueBytes))
}

// printable spells out control characters, direction overrides and invalid UTF-8 as Go would. It cuts the result at
// limit bytes, and marks the cut with three dots.
func printable(text string, limit int) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		next := text[:size]
		if !unicode.IsGraphic(r) || r == utf8.RuneError && size == 1 {
			quoted := strconv.Quote(next)
			next = quoted[1 : len(quoted)-1]
		}
		if out.Len()+len(next) > limit {
			return out.String() + "..."
		}
		out.WriteString(next)
		text = text[size:]
	}
	return out.String()
}
