package decide

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

const (
	// maxACLs limits the number of ACLs in the cluster, since every broker keeps them all in memory.
	maxACLs = 200_000
	// maxPatternBytes limits the total length of the principals and hosts under one resource pattern,
	// because all of a pattern's entries are stored in a single record.
	maxPatternBytes = 16 << 20
)

// CreateACLs adds all of the ACLs, or none if that would exceed a limit. One that exists already is
// not an error.
func CreateACLs(d *Draft, acls []auth.ACL) (None, error) {
	d.updateAccessLists(acls, func(existing, named []metadata.ACLEntry) []metadata.ACLEntry {
		return slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(existing, named)), metadata.ACLEntry.Compare))
	})
	if count := d.image.ACLCount(); count > maxACLs {
		return None{}, kafkaerr.New(kerr.PolicyViolation, "the cluster would have %d ACLs, and its limit is %d", count, maxACLs)
	}
	checked := map[metadata.ResourcePattern]bool{}
	for _, acl := range acls {
		if !checked[acl.Pattern] && textBytes(d.image.AccessList(acl.Pattern)) > maxPatternBytes {
			return None{}, kafkaerr.New(kerr.PolicyViolation, "the principals and hosts of one pattern would have over %d bytes", maxPatternBytes)
		}
		checked[acl.Pattern] = true
	}
	return None{}, nil
}

func textBytes(list *metadata.AccessList) (size int) {
	for _, entry := range list.Entries {
		size += len(entry.Principal) + len(entry.Host)
	}
	return size
}

// DeleteACLs removes those of the ACLs that exist.
func DeleteACLs(d *Draft, acls []auth.ACL) (None, error) {
	d.updateAccessLists(acls, func(existing, named []metadata.ACLEntry) []metadata.ACLEntry {
		slices.SortFunc(named, metadata.ACLEntry.Compare)
		return slices.DeleteFunc(slices.Clone(existing), func(entry metadata.ACLEntry) bool {
			_, found := slices.BinarySearchFunc(named, entry, metadata.ACLEntry.Compare)
			return found
		})
	})
	return None{}, nil
}

// updateAccessLists groups the ACLs by resource pattern, and replaces each pattern's entries with
// what update returns. It writes at most one record for each pattern.
func (d *Draft) updateAccessLists(acls []auth.ACL, update func(existing, named []metadata.ACLEntry) []metadata.ACLEntry) {
	named := map[metadata.ResourcePattern][]metadata.ACLEntry{}
	for _, acl := range acls {
		named[acl.Pattern] = append(named[acl.Pattern], acl.Rule)
	}
	var records []metadata.Record
	for _, pattern := range slices.SortedFunc(maps.Keys(named), metadata.ResourcePattern.Compare) {
		var existing []metadata.ACLEntry
		if list := d.image.AccessList(pattern); list != nil {
			existing = list.Entries
		}
		if entries := update(existing, named[pattern]); !slices.Equal(entries, existing) {
			records = append(records, metadata.Record{AccessList: &metadata.AccessList{Pattern: pattern, Entries: entries}})
		}
	}
	d.write(records...)
}
