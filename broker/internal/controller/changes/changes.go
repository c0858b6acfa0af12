// Package changes describes metadata records as audit events, by comparing the images before and after them. It
// therefore says what took effect rather than what was asked for, whichever operation wrote the records. It does no I/O.
package changes

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/metadata"
)

// Between returns an event for each resource that the records changed, in the order of their first records. Only the
// events' Resource, Effect and Changes are set.
//
// The leaders and replicas of partitions are described only if byClient is set. Otherwise they are the cluster's own
// response to failures and load, which can concern every partition at once.
func Between(before, after *metadata.Image, records []metadata.Record, byClient bool) []audit.Event {
	c := comparison{before: before, after: after}
	for _, r := range records {
		switch {
		case r.Partition != nil:
			if byClient && c.isFirst(r.Partition.Key) {
				c.partition(r.Partition.Key)
			}
		case r.Cluster != nil && c.isFirst(audit.Cluster):
			c.add(audit.Resource{Type: audit.Cluster}, "", clusterProperties(before), clusterProperties(after))
		case r.Broker != nil:
			c.broker(r.Broker.ID)
		case r.RemovedBroker != nil:
			c.broker(r.RemovedBroker.ID)
		case r.Topic != nil:
			c.topic(r.Topic.ID, r.Topic.Name)
		case r.DeletedTopic != nil:
			c.topic(r.DeletedTopic.ID, r.DeletedTopic.Name)
		case r.Config != nil:
			c.settings(r.Config.Resource)
		case r.AccessList != nil && c.isFirst(r.AccessList.Pattern):
			c.acls(r.AccessList.Pattern)
		case r.User != nil:
			compare(&c, audit.Resource{Type: audit.User, Name: r.User.Name}, before.User(r.User.Name), after.User(r.User.Name), userProperties)
		case r.Quota != nil:
			compare(&c, quotaResource(r.Quota.Entity), before.Quota(r.Quota.Entity), after.Quota(r.Quota.Entity), quotaProperties)
		case r.RemoteStore != nil:
			store := r.RemoteStore
			compare(&c, audit.Resource{Type: audit.Backup, Name: store.URL}, before.RemoteStore(store.ID), after.RemoteStore(store.ID), storeProperties)
		case r.Link != nil:
			compare(&c, audit.Resource{Type: audit.Link, Name: r.Link.Name}, before.Link(r.Link.Name), after.Link(r.Link.Name), linkProperties)
		}
	}
	return c.events
}

// comparison collects the events for one decision. It allocates nothing until it finds a record to describe.
type comparison struct {
	before, after *metadata.Image
	events        []audit.Event
	// positions finds a resource's event, and seen has the keys of what has been compared.
	positions map[audit.Resource]int
	seen      map[any]bool
}

// isFirst reports whether it is called with the key for the first time.
func (c *comparison) isFirst(key any) bool {
	if c.seen == nil {
		c.seen, c.positions = map[any]bool{}, map[audit.Resource]int{}
	}
	first := !c.seen[key]
	c.seen[key] = true
	return first
}

// add adds the properties that differ to a resource's event. An empty effect stands for audit.Altered.
func (c *comparison) add(resource audit.Resource, effect string, was, is properties) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))
	slices.Sort(names)
	var found []audit.Change
	for _, name := range slices.Compact(names) {
		if !was[name].equals(is[name]) {
			found = append(found, audit.Change{Name: name, Old: was[name].shown, New: is[name].shown})
		}
	}
	c.addChanges(resource, effect, found)
}

func (c *comparison) addChanges(resource audit.Resource, effect string, found []audit.Change) {
	if effect == "" && len(found) == 0 {
		return
	}
	at, known := c.positions[resource]
	if !known {
		at = len(c.events)
		c.positions[resource], c.events = at, append(c.events, audit.Event{Resource: resource, Effect: audit.Altered})
	}
	if effect != "" {
		c.events[at].Effect = effect
	}
	c.events[at].Changes = append(c.events[at].Changes, found...)
}

// compare describes a resource that may have been created or deleted. was and is are nil where it does not exist.
func compare[T any](c *comparison, resource audit.Resource, was, is *T, describe func(*T) properties) {
	switch {
	case was == is:
	case was == nil && c.isFirst(is):
		c.add(resource, audit.Created, nil, describe(is))
	case is == nil && c.isFirst(was):
		c.add(resource, audit.Deleted, describe(was), nil)
	case was != nil && is != nil && c.isFirst(is):
		c.add(resource, "", describe(was), describe(is))
	}
}

func (c *comparison) broker(id int32) {
	compare(c, audit.Resource{Type: audit.Broker, Name: strconv.Itoa(int(id))}, c.before.Broker(id), c.after.Broker(id), brokerProperties)
}

func (c *comparison) topic(id metadata.TopicID, name string) {
	was, is := c.before.Topic(id), c.after.Topic(id)
	compare(c, audit.Resource{Type: audit.Topic, Name: name}, was, is, func(topic *metadata.Topic) properties {
		described := topicProperties(topic)
		if was == nil || is == nil { // Any other change of the replicas is described for each partition.
			image := c.after
			if is == nil {
				image = c.before
			}
			if first := image.Partition(metadata.TopicIDPartition{Topic: id}); first != nil {
				described.set("replication_factor", len(first.TargetReplicas()))
			}
		}
		return described
	})
	if was != nil && is == nil {
		c.settings(metadata.Resource{Kind: metadata.TopicResource, Name: name})
	}
}

func (c *comparison) partition(key metadata.TopicIDPartition) {
	if was, is := c.before.Partition(key), c.after.Partition(key); was != nil && is != nil {
		c.add(audit.Resource{Type: audit.Topic, Name: c.after.Topic(key.Topic).Name}, "", partitionProperties(was), partitionProperties(is))
	}
}

var configResources = map[metadata.ResourceKind]string{
	metadata.TopicResource: audit.Topic, metadata.BrokerResource: audit.Broker, metadata.GroupResource: audit.Group,
}

func (c *comparison) settings(of metadata.Resource) {
	resource := audit.Resource{Type: configResources[of.Kind], Name: of.Name}
	if of == (metadata.Resource{Kind: metadata.BrokerResource}) {
		resource.Type = audit.Cluster
	}
	if c.isFirst(of) {
		c.add(resource, "", settingProperties(c.before.Overrides(of)), settingProperties(c.after.Overrides(of)))
	}
}

// acls describes ACLs as changes of the resource that they are for, so that a search for a topic finds its ACLs too.
func (c *comparison) acls(pattern metadata.ResourcePattern) {
	name := "acl"
	if pattern.Prefixed {
		name = "prefixed_acl"
	}
	was, is := entriesOf(c.before, pattern), entriesOf(c.after, pattern)
	var found []audit.Change
	for len(was)+len(is) > 0 { // Both are sorted.
		switch {
		case len(is) == 0 || len(was) > 0 && was[0].Compare(is[0]) < 0:
			found, was = append(found, audit.Change{Name: name, Old: describeACL(was[0])}), was[1:]
		case len(was) == 0 || was[0] != is[0]:
			found, is = append(found, audit.Change{Name: name, New: describeACL(is[0])}), is[1:]
		default:
			was, is = was[1:], is[1:]
		}
	}
	c.addChanges(audit.ACLResource(pattern.Type, pattern.Name), "", found)
}

func entriesOf(image *metadata.Image, pattern metadata.ResourcePattern) []metadata.ACLEntry {
	if list := image.AccessList(pattern); list != nil {
		return list.Entries
	}
	return nil
}

func describeACL(entry metadata.ACLEntry) *string {
	permission := "allow"
	if entry.Deny {
		permission = "deny"
	}
	return new(fmt.Sprintf("%s %s from %s to %s", permission, entry.Operation, entry.Host, entry.Principal))
}
