package decide

import (
	"slices"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/metadata"
)

// HasACL reports whether the cluster has exactly this ACL.
func HasACL(image *metadata.Image, acl auth.ACL) bool {
	list := image.AccessList(acl.Pattern)
	if list == nil {
		return false
	}
	_, found := slices.BinarySearchFunc(list.Entries, acl.Rule, metadata.ACLEntry.Compare)
	return found
}

// ACLChanges returns the source's ACLs that are missing here, and those of a link's own that the source has removed.
func ACLChanges(image *metadata.Image, own []metadata.LinkACL, source []auth.ACL) (missing, removed []auth.ACL) {
	atSource := make(map[auth.ACL]bool, len(source))
	for _, acl := range source {
		if !atSource[acl] && !HasACL(image, acl) {
			missing = append(missing, acl)
		}
		atSource[acl] = true
	}
	for _, acl := range own {
		if !atSource[auth.ACL(acl)] {
			removed = append(removed, auth.ACL(acl))
		}
	}
	return missing, removed
}

// syncACLs applies the ACLChanges, and returns the link's own ACLs afterwards.
func syncACLs(d *Draft, own []metadata.LinkACL, source []auth.ACL) ([]metadata.LinkACL, error) {
	missing, removed := ACLChanges(d.image, own, source)
	if _, err := DeleteACLs(d, removed); err != nil {
		return nil, err
	}
	own = slices.DeleteFunc(slices.Clone(own), func(acl metadata.LinkACL) bool { return !HasACL(d.image, auth.ACL(acl)) })
	for _, acl := range missing {
		own = append(own, metadata.LinkACL(acl))
	}
	_, err := CreateACLs(d, missing)
	return own, err
}

// QuotaChanges returns what would bring a link's own quotas in line with the source's. It also returns the entities
// whose quotas were set here, to other limits than the source's, and so stay as they are.
func QuotaChanges(image *metadata.Image, own []metadata.QuotaEntity, source []metadata.Quota) (changes []QuotaChange, kept []metadata.QuotaEntity) {
	unlisted := map[metadata.QuotaEntity]bool{}
	for _, entity := range own {
		unlisted[entity] = true
	}
	for _, quota := range source {
		switch here := image.Quota(quota.Entity); {
		case here != nil && *here == quota:
		case here == nil || unlisted[quota.Entity]:
			changes = append(changes, QuotaChange{quota.Entity, &quota.Produce, &quota.Fetch})
		default:
			kept = append(kept, quota.Entity)
		}
		delete(unlisted, quota.Entity)
	}
	for _, entity := range own {
		if unlisted[entity] {
			changes = append(changes, QuotaChange{entity, new(int64), new(int64)})
		}
	}
	return changes, kept
}

// syncQuotas applies the QuotaChanges, and returns the link's own quotas afterwards.
func syncQuotas(d *Draft, own []metadata.QuotaEntity, source []metadata.Quota) ([]metadata.QuotaEntity, error) {
	changes, _ := QuotaChanges(d.image, own, source)
	refusals, err := AlterQuotas(d, AlterQuotasRequest{Changes: changes})
	if err != nil {
		return nil, err
	}
	own = slices.Clone(own)
	for i, change := range changes {
		if refusals[i] != nil {
			return nil, refusals[i]
		}
		own = append(own, change.Entity)
	}
	listed := map[metadata.QuotaEntity]bool{}
	return slices.DeleteFunc(own, func(entity metadata.QuotaEntity) bool {
		repeated := listed[entity]
		listed[entity] = true
		return repeated || d.image.Quota(entity) == nil
	}), nil
}
