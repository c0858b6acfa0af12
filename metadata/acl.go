package metadata

import (
	"cmp"
	"iter"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Wildcard, as a literal pattern's name or as a host, stands for all.
const Wildcard = "*"

// ResourcePattern selects the resources of one type that have a name, or whose names begin with it.
type ResourcePattern struct {
	Type     kmsg.ACLResourceType `cbor:"1,keyasint"`
	Prefixed bool                 `cbor:"2,keyasint,omitempty"`
	Name     string               `cbor:"3,keyasint"`
}

// Compare puts a type's literal patterns before its prefixed ones.
func (p ResourcePattern) Compare(other ResourcePattern) int {
	return cmp.Or(cmp.Compare(p.Type, other.Type), compareFlags(p.Prefixed, other.Prefixed), cmp.Compare(p.Name, other.Name))
}

// Matches reports whether a resource of the pattern's type is one of its own.
func (p ResourcePattern) Matches(name string) bool {
	if p.Prefixed {
		return strings.HasPrefix(name, p.Name)
	}
	return p.Name == name || p.Name == Wildcard
}

// ACLEntry allows or denies one operation to a principal who connects from a host.
type ACLEntry struct {
	Principal string            `cbor:"1,keyasint"`
	Host      string            `cbor:"2,keyasint"`
	Operation kmsg.ACLOperation `cbor:"3,keyasint"`
	Deny      bool              `cbor:"4,keyasint,omitempty"`
}

// Compare orders by principal first.
func (r ACLEntry) Compare(other ACLEntry) int {
	return cmp.Or(cmp.Compare(r.Principal, other.Principal), cmp.Compare(r.Host, other.Host),
		cmp.Compare(r.Operation, other.Operation), compareFlags(r.Deny, other.Deny))
}

func compareFlags(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// AccessList is all of a pattern's rules, in order.
type AccessList struct {
	Pattern ResourcePattern `cbor:"1,keyasint"`
	Entries []ACLEntry      `cbor:"2,keyasint,omitempty"`
}

// AccessList finds the rules of exactly this pattern.
func (m *Image) AccessList(pattern ResourcePattern) *AccessList { return m.access.get(pattern) }

// AccessLists lists every pattern's rules.
func (m *Image) AccessLists() iter.Seq[*AccessList] { return m.access.values() }

// ACLCount counts the rules of every pattern.
func (m *Image) ACLCount() int { return m.aclCount }

// MatchingAccessLists lists those whose patterns select a resource, without looking at the others.
func (m *Image) MatchingAccessLists(kind kmsg.ACLResourceType, name string) iter.Seq[*AccessList] {
	return func(yield func(*AccessList) bool) {
		if list := m.AccessList(ResourcePattern{Type: kind, Name: Wildcard}); list != nil && !yield(list) {
			return
		}
		if list := m.AccessList(ResourcePattern{Type: kind, Name: name}); list != nil && name != Wildcard && !yield(list) {
			return
		}
		// The last pattern at or before a name is its longest prefix, or shares with it all that a shorter one can.
		for name != "" {
			list := m.access.lastUpTo(ResourcePattern{kind, true, name})
			if list == nil || list.Pattern.Type != kind || !list.Pattern.Prefixed {
				return
			}
			prefix := list.Pattern.Name
			if strings.HasPrefix(name, prefix) && (!yield(list) || prefix == "") {
				return
			}
			shared := 0
			for shared < min(len(name), len(prefix)-1) && name[shared] == prefix[shared] {
				shared++
			}
			name = name[:shared]
		}
	}
}

func (m *Image) applyAccessList(list *AccessList, delta *Delta) {
	if old := m.AccessList(list.Pattern); old != nil {
		m.aclCount -= len(old.Entries)
	}
	if m.aclCount += len(list.Entries); len(list.Entries) == 0 {
		m.access.remove(list.Pattern)
	} else {
		m.access.set(list.Pattern, list)
	}
	delta.ACLs = true
}
