package decide

import (
	"cmp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

const (
	// maxLinks bounds the links, each of which has goroutines and connections on every broker.
	maxLinks          = 32
	maxLinkNameLength = 64
)

// LinkRef names a link. A request with an ID is refused by a later link of the same name.
type LinkRef struct {
	Name string `cbor:"1,keyasint"`
	ID   uint64 `cbor:"2,keyasint,omitempty"`
}

// FindLink returns a link, or an error that lists those that exist.
func FindLink(image *metadata.Image, ref LinkRef) (*metadata.Link, error) {
	if link := image.Link(ref.Name); link != nil && (ref.ID == 0 || ref.ID == link.ID) {
		return link, nil
	}
	var names []string
	for link := range image.Links() {
		names = append(names, link.Name)
	}
	return nil, kafkaerr.New(kerr.ResourceNotFound, "link %.100q does not exist; this cluster has %s", ref.Name, cmp.Or(strings.Join(names, ", "), "no link"))
}

// CheckNewLink returns an error if the cluster cannot have a new link of that name.
func CheckNewLink(image *metadata.Image, name string) error {
	if err := RequireLevel(image, version.LevelLinks, "links"); err != nil {
		return err
	}
	switch {
	case len(name) > maxLinkNameLength || CheckTopicName(name) != nil:
		return kafkaerr.New(kerr.InvalidRequest, "a link's name has 1 to %d ASCII letters, digits, '.', '_' and '-', and %.100q does not", maxLinkNameLength, name)
	case image.Link(name) != nil:
		return kafkaerr.New(kerr.DuplicateResource, "link %s exists already; 'ikada link alter' changes it", name)
	case image.LinkCount() >= maxLinks:
		return kafkaerr.New(kerr.PolicyViolation, "the cluster has its limit of %d links", maxLinks)
	}
	return nil
}

// CreateLink adds a link, which has no topics until SyncLink gives it some.
func CreateLink(d *Draft, link metadata.Link) (None, error) {
	if err := CheckNewLink(d.image, link.Name); err != nil {
		return None{}, err
	}
	d.write(metadata.Record{Link: &link})
	// The link's ID is random.
	if cluster := d.image.Cluster(); cluster.NextProducerID < metadata.LinkedProducerIDs {
		cluster.NextProducerID = metadata.RandomProducerIDs(link.ID)
		d.write(metadata.Record{Cluster: &cluster})
	}
	return None{}, nil
}

// LinkChange changes those of a link's fields that it has a value for.
type LinkChange struct {
	Link        LinkRef  `cbor:"1,keyasint"`
	Source      []string `cbor:"2,keyasint,omitempty"`
	Credentials []byte   `cbor:"3,keyasint,omitempty"`
	// Replaces, if it is set, makes the change take effect only if the link still has these credentials.
	Replaces []byte  `cbor:"4,keyasint,omitempty"`
	Topics   *string `cbor:"5,keyasint"`
	Groups   *string `cbor:"6,keyasint"`
	Throttle *int64  `cbor:"7,keyasint"`
	// Paused, if it is false, also lets the halted partitions try again.
	Paused *bool `cbor:"8,keyasint"`
	// CopyAgain has the topics whose copying partitions are emptied if they may be stale. Now is in Unix milliseconds.
	CopyAgain []metadata.TopicID `cbor:"9,keyasint,omitempty"`
	Now       int64              `cbor:"10,keyasint,omitempty"`
}

// AlterLink applies a LinkChange.
func AlterLink(d *Draft, change LinkChange) (None, error) {
	old, err := FindLink(d.image, change.Link)
	if err != nil || change.Replaces != nil && !slices.Equal(change.Replaces, old.Credentials) {
		return None{}, err
	}
	if old.Ended && (change.Paused != nil || change.Topics != nil || change.Groups != nil || change.Throttle != nil) {
		return None{}, kafkaerr.New(kerr.InvalidRequest, "link %s has been promoted or failed over, and copies nothing any more; "+
			"'A failover by mistake' in docs/guides/disaster-recovery.md says how to mirror again", old.Name)
	}
	link := *old
	if change.Source != nil {
		link.Source = change.Source
	}
	if change.Credentials != nil {
		link.Credentials = change.Credentials
	}
	link.Topics, link.Groups = *cmp.Or(change.Topics, &old.Topics), *cmp.Or(change.Groups, &old.Groups)
	link.Throttle, link.Paused = *cmp.Or(change.Throttle, &old.Throttle), *cmp.Or(change.Paused, &old.Paused)
	d.write(metadata.Record{Link: &link})
	// This comes before the halted partitions try again, since those may have records that the source has lost.
	for _, id := range change.CopyAgain {
		if topic := d.image.Topic(id); topic != nil && topic.IsMirror() && topic.Mirror.Link == link.Name {
			d.updateMirrors([]*metadata.Topic{topic}, func(p *metadata.Partition, m *metadata.PartitionMirror) {
				if m.CopiesButMayBeStale() {
					emptyMirror(p, m, change.Now)
				}
			})
		}
	}
	if change.Paused != nil && !link.Paused {
		d.updateMirrors(slices.Collect(d.image.TopicsOfLink(link.Name)), func(_ *metadata.Partition, m *metadata.PartitionMirror) {
			if m.State == metadata.MirrorHalted {
				m.State, m.Reason = metadata.MirrorCopying, ""
			}
		})
	}
	return None{}, nil
}

// DeleteLink removes a link that has no read-only partition left. Its topics, ACLs and quotas stay.
func DeleteLink(d *Draft, name string) (None, error) {
	link, err := FindLink(d.image, LinkRef{Name: name})
	if err != nil {
		return None{}, err
	}
	records := releaseACLs(d.image, link)
	for topic := range d.image.TopicsOfLink(name) {
		for partition := range d.image.PartitionsOf(topic.ID) {
			if partition.Mirror.ReadOnly() {
				return None{}, kafkaerr.New(kerr.PolicyViolation, "link %s still mirrors topic %s, which would stay read-only; "+
					"first end the mirroring with 'ikada link promote %[1]s' or 'ikada link failover %[1]s'", name, topic.Name)
			}
		}
		records = append(records, changeTopicMirror(topic, func(m *metadata.TopicMirror) { m.Link = "" }))
	}
	d.write(append(records, metadata.Record{Link: &metadata.Link{Name: name}})...)
	return None{}, nil
}

// changeTopicMirror returns the record of a topic whose Mirror has been changed, or added.
func changeTopicMirror(old *metadata.Topic, change func(*metadata.TopicMirror)) metadata.Record {
	topic := *old
	topic.Mirror = new(*cmp.Or(old.Mirror, &metadata.TopicMirror{}))
	change(topic.Mirror)
	return metadata.Record{Topic: &topic}
}
