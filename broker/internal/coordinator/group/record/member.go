package record

import (
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
)

// Member is the metadata that a member sends about itself. An empty string stands for a null one.
type Member struct {
	InstanceID, RackID   string
	ClientID, ClientHost string
	// Topics is sorted.
	Topics []string
	Regex  string
	// Principal is the user whose ACLs limit Regex. It is set only if Regex is, and ACLs are on.
	Principal string
	// PrincipalGroups are the groups in that user's token, whose ACLs count too.
	PrincipalGroups  []string
	RebalanceTimeout time.Duration
	Assignor         string
	// SessionTimeout and Protocols are set only for a member that uses the classic protocol.
	SessionTimeout time.Duration
	Protocols      []Protocol

	// These are for a member of a Streams group. Endpoint is zero if the member serves no queries.
	TopologyEpoch int32
	ProcessID     string
	Endpoint      Endpoint
	ClientTags    []ClientTag
}

// Endpoint is the address at which a Streams instance answers interactive queries.
type Endpoint struct {
	Host string
	Port uint16
}

// ClientTag is a label of a Streams instance, such as its zone.
type ClientTag struct{ Key, Value string }

// Protocol is an assignment strategy that a classic member supports, with the member's opaque
// metadata for it.
type Protocol struct {
	Name     string
	Metadata []byte
}

// Classic reports whether the member uses the classic protocol.
func (m Member) Classic() bool { return len(m.Protocols) > 0 }

// appendIdentity encodes the fields with which a consumer's and a Streams member's metadata start.
func appendIdentity(dst []byte, m Member) []byte {
	dst = appendOptional(appendOptional(dst, m.InstanceID), m.RackID)
	return appendString(appendString(dst, m.ClientID), m.ClientHost)
}

func readIdentity(in *kbin.Reader) Member {
	return Member{InstanceID: readOptional(in), RackID: readOptional(in), ClientID: in.CompactString(), ClientHost: in.CompactString()}
}

// principalGroupsTag is a second tag that Kafka does not have.
const principalGroupsTag = privateTag + 1

func appendConsumerMember(dst []byte, m Member) []byte {
	dst = appendStrings(appendIdentity(dst, m), m.Topics)
	dst = appendString(dst, m.Regex)
	dst = kbin.AppendInt32(dst, int32(m.RebalanceTimeout.Milliseconds()))
	dst = appendOptional(dst, m.Assignor)
	if len(m.PrincipalGroups) == 0 {
		return appendTagAndPrivate(dst, m.classicField(), m.Principal)
	}
	dst = appendField(appendField(append(dst, 3), 0, m.classicField()), privateTag, []byte(m.Principal))
	return appendField(dst, principalGroupsTag, appendStrings(nil, m.PrincipalGroups))
}

// classicField encodes the classic member's metadata as a nullable structure, whose first byte says
// whether the rest follows.
func (m Member) classicField() []byte {
	field := kbin.AppendBool(nil, m.Classic())
	if !m.Classic() {
		return field
	}
	field = kbin.AppendInt32(field, int32(m.SessionTimeout.Milliseconds()))
	return appendNoTags(appendArray(field, m.Protocols, func(dst []byte, p Protocol) []byte {
		return appendNoTags(kbin.AppendCompactBytes(appendString(dst, p.Name), p.Metadata))
	}))
}

func readConsumerMember(in *kbin.Reader) Member {
	m := readIdentity(in)
	m.Topics, m.Regex = readStrings(in), readOptional(in)
	m.RebalanceTimeout, m.Assignor = time.Duration(in.Int32())*time.Millisecond, readOptional(in)
	readEachTag(in, func(tag uint32, field *kbin.Reader) {
		switch {
		case tag == privateTag:
			m.Principal = string(field.Src)
		case tag == principalGroupsTag:
			m.PrincipalGroups = readStrings(field)
		case tag == 0 && field.Bool():
			m.SessionTimeout = time.Duration(field.Int32()) * time.Millisecond
			m.Protocols = readArray(field, readProtocol)
		}
	})
	return m
}

func readProtocol(in *kbin.Reader) Protocol {
	return skipTags(in, Protocol{Name: in.CompactString(), Metadata: in.CompactBytes()})
}

func appendOptional(dst []byte, text string) []byte {
	if text == "" {
		return kbin.AppendCompactNullableString(dst, nil)
	}
	return appendString(dst, text)
}

func readOptional(in *kbin.Reader) string {
	if text := in.CompactNullableString(); text != nil {
		return *text
	}
	return ""
}
