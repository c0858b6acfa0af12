package metadata

import (
	"cmp"
	"iter"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Wildcard matches everything, as the name of a literal pattern or as a host.
const Wildcard = "*"

// ResourcePattern matches the resources of one type that have exactly this name or, if Prefixed,
// whose names begin with it (KIP-290).
type ResourcePattern struct {
	Type     kmsg.ACLResourceType `cbor:"1,keyasint"`
	Prefixed bool                 `cbor:"2,keyasint,omitempty"`
	Name     string               `cbor:"3,keyasint"`
}

// Compare orders patterns by type, then literal before prefixed, then by name.
func (p ResourcePattern) Compare(other ResourcePattern) int {
	return cmp.Or(cmp.Compare(p.Type, other.Type), compareFlags(p.Prefixed, other.Prefixed), cmp.Compare(p.Name, other.Name))
}

// Matches reports whether the pattern matches the name of a resource of its type.
func (p ResourcePattern) Matches(name string) bool {
	if p.Prefixed {
		return strings.HasPrefix(name, p.Name)
	}
	return p.Name == name || p.Name == Wildcard
}

// ACLEntry allows or denies one operation to a principal that connects from a host. With a
// ResourcePattern it makes up one ACL.
type ACLEntry struct {
	Principal string            `cbor:"1,keyasint"`
	Host      string            `cbor:"2,keyasint"`
	Operation kmsg.ACLOperation `cbor:"3,keyasint"`
	Deny      bool              `cbor:"4,keyasint,omitempty"`
}

// Compare orders entries by principal first, so that one principal's entries are adjacent.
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

// AccessList holds all the entries of one pattern, sorted by ACLEntry.Compare.
type AccessList struct {
	Pattern ResourcePattern `cbor:"1,keyasint"`
	Entries []ACLEntry      `cbor:"2,keyasint,omitempty"`
}

// AccessList returns the entries of exactly this pattern.
func (m *Image) AccessList(pattern ResourcePattern) *AccessList { return m.access.get(pattern) }

// AccessLists lists the entries of every pattern.
func (m *Image) AccessLists() iter.Seq[*AccessList] { return m.access.values() }

// ACLCount returns the number of entries over all patterns.
func (m *Image) ACLCount() int { return m.aclCount }

// MatchingAccessLists lists the access lists whose patterns match a resource. It searches the sorted
// patterns rather than scanning them, because it is on the path of authorization.
func (m *Image) MatchingAccessLists(kind kmsg.ACLResourceType, name string) iter.Seq[*AccessList] {
	return func(yield func(*AccessList) bool) {
		if list := m.AccessList(ResourcePattern{Type: kind, Name: Wildcard}); list != nil && !yield(list) {
			return
		}
		if list := m.AccessList(ResourcePattern{Type: kind, Name: name}); list != nil && name != Wildcard && !yield(list) {
			return
		}
		// Take the last prefixed pattern that sorts at or before the name. Any other pattern that is a
		// prefix of the name is also a proper prefix of that one. So cut the name down to what the two
		// have in common, and search again.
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
