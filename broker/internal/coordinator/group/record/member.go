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
	Principal        string
	RebalanceTimeout time.Duration
	Assignor         string
	// SessionTimeout and Protocols are set only for a member that uses the classic protocol.
	SessionTimeout time.Duration
	Protocols      []Protocol
}

// Protocol is an assignment strategy that a classic member supports, with the member's opaque
// metadata for it.
type Protocol struct {
	Name     string
	Metadata []byte
}

// Classic reports whether the member uses the classic protocol.
func (m Member) Classic() bool { return len(m.Protocols) > 0 }

// principalTag is the tag of a field that Kafka does not have. It is far above Kafka's own tags, and
// Kafka's tools skip it.
const principalTag = 10_000

// AppendTo implements Value.
func (m Member) AppendTo(dst []byte) []byte {
	dst = appendVersion(dst)
	dst = appendOptional(dst, m.InstanceID)
	dst = appendOptional(dst, m.RackID)
	dst = kbin.AppendCompactString(dst, m.ClientID)
	dst = kbin.AppendCompactString(dst, m.ClientHost)
	dst = appendArray(dst, m.Topics, kbin.AppendCompactString)
	dst = kbin.AppendCompactString(dst, m.Regex)
	dst = kbin.AppendInt32(dst, int32(m.RebalanceTimeout.Milliseconds()))
	dst = appendOptional(dst, m.Assignor)
	if m.Principal == "" {
		return appendTag(dst, m.classicField())
	}
	return appendField(appendField(append(dst, 2), 0, m.classicField()), principalTag, []byte(m.Principal))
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
		return appendNoTags(kbin.AppendCompactBytes(kbin.AppendCompactString(dst, p.Name), p.Metadata))
	}))
}

func readMember(in *kbin.Reader) Member {
	m := Member{
		InstanceID:       readOptional(in),
		RackID:           readOptional(in),
		ClientID:         in.CompactString(),
		ClientHost:       in.CompactString(),
		Topics:           readArray(in, (*kbin.Reader).CompactString),
		Regex:            readOptional(in),
		RebalanceTimeout: time.Duration(in.Int32()) * time.Millisecond,
		Assignor:         readOptional(in),
	}
	readEachTag(in, func(tag uint32, field *kbin.Reader) {
		switch {
		case tag == principalTag:
			m.Principal = string(field.Src)
		case tag == 0 && field.Bool():
			m.SessionTimeout = time.Duration(field.Int32()) * time.Millisecond
			m.Protocols = readArray(field, readProtocol)
		}
	})
	return m
}

func readProtocol(in *kbin.Reader) Protocol {
	protocol := Protocol{Name: in.CompactString(), Metadata: in.CompactBytes()}
	readTags(in, nil)
	return protocol
}

func appendOptional(dst []byte, text string) []byte {
	if text == "" {
		return kbin.AppendCompactNullableString(dst, nil)
	}
	return kbin.AppendCompactString(dst, text)
}

func readOptional(in *kbin.Reader) string {
	if text := in.CompactNullableString(); text != nil {
		return *text
	}
	return ""
}
