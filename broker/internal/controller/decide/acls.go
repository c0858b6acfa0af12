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
	maxACLs = 200_000
	// maxPatternBytes bounds the principals and hosts of one pattern, whose entries are one record.
	maxPatternBytes = 16 << 20
)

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

// updateAccessLists writes each pattern's list once, however many of the ACLs belong to it.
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
