package decide

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/metadata"
)

// hasACL reports whether the cluster has exactly this ACL.
func hasACL(image *metadata.Image, acl auth.ACL) bool {
	list := image.AccessList(acl.Pattern)
	if list == nil {
		return false
	}
	_, found := slices.BinarySearchFunc(list.Entries, acl.Rule, metadata.ACLEntry.Compare)
	return found
}

// ACLChanges is what would bring a link's ACLs in line with its source's.
type ACLChanges struct {
	// Missing are the source's ACLs that this cluster lacks, and Removed those of the link's own that the source does.
	Missing, Removed []auth.ACL
	// Own are the link's own ACLs afterwards.
	Own []metadata.LinkACL
}

// Differ reports whether applying the changes would alter the ACLs or the link.
func (c ACLChanges) Differ(link *metadata.Link) bool {
	return len(c.Missing) > 0 || !slices.Equal(c.Own, link.ACLs)
}

// CompareACLs works out a link's ACLChanges. An ACL that several links have copied belongs to each of them, and goes
// only with the last. One that names a topic which has been promoted or failed over belongs to this cluster.
func CompareACLs(image *metadata.Image, link *metadata.Link, source []auth.ACL) (changes ACLChanges) {
	ofOthers := map[auth.ACL]bool{}
	for other := range image.Links() {
		if other.Name != link.Name {
			for _, acl := range other.ACLs {
				ofOthers[auth.ACL(acl)] = true
			}
		}
	}
	unseen := make(map[auth.ACL]bool, len(source))
	for _, acl := range source {
		unseen[acl] = true
	}
	keep := func(acl auth.ACL, isOwn bool) {
		exists := hasACL(image, acl)
		if !exists {
			changes.Missing = append(changes.Missing, acl)
		}
		if isOwn || !exists || ofOthers[acl] {
			changes.Own = append(changes.Own, metadata.LinkACL(acl))
		}
		delete(unseen, acl)
	}
	for _, own := range link.ACLs {
		switch acl := auth.ACL(own); {
		case namesFormerMirror(image, link, acl.Pattern):
		case unseen[acl]:
			keep(acl, true)
		case !ofOthers[acl]:
			changes.Removed = append(changes.Removed, acl)
		}
	}
	for _, acl := range source {
		if unseen[acl] && !namesFormerMirror(image, link, acl.Pattern) {
			keep(acl, false)
		}
	}
	return changes
}

func namesFormerMirror(image *metadata.Image, link *metadata.Link, pattern metadata.ResourcePattern) bool {
	if pattern.Type != kmsg.ACLResourceTypeTopic || pattern.Prefixed {
		return false
	}
	topic := image.TopicNamed(pattern.Name)
	return topic != nil && topic.Mirror != nil && topic.Mirror.Link == link.Name && !topic.IsMirror()
}

// syncACLs applies the ACLChanges, and returns the link's own ACLs afterwards.
func syncACLs(d *Draft, link *metadata.Link, source []auth.ACL) ([]metadata.LinkACL, error) {
	changes := CompareACLs(d.image, link, source)
	if _, err := DeleteACLs(d, changes.Removed); err != nil {
		return nil, err
	}
	_, err := CreateACLs(d, changes.Missing)
	return changes.Own, err
}

// releaseACLs returns the records by which the other links give up the ACLs of one that is being deleted, so that those stay.
func releaseACLs(image *metadata.Image, deleted *metadata.Link) (records []metadata.Record) {
	released := make(map[metadata.LinkACL]bool, len(deleted.ACLs))
	for _, acl := range deleted.ACLs {
		released[acl] = true
	}
	for other := range image.Links() {
		link := *other
		link.ACLs = slices.DeleteFunc(slices.Clone(other.ACLs), func(acl metadata.LinkACL) bool { return released[acl] })
		if other.Name != deleted.Name && len(link.ACLs) < len(other.ACLs) {
			records = append(records, metadata.Record{Link: &link})
		}
	}
	return records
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
			changes = append(changes, changeTo(quota))
		default:
			kept = append(kept, quota.Entity)
		}
		delete(unlisted, quota.Entity)
	}
	for _, entity := range own {
		if unlisted[entity] {
			changes = append(changes, changeTo(metadata.Quota{Entity: entity}))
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
