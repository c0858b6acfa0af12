package status

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"iter"
	"maps"
	"net/url"
	"slices"
	"strconv"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/metadata"
)

// object is a JSON object. Its fields are named as in the znodes that it stands for.
type object = map[string]any

// Meta reads the node at a path.
func (v View) Meta(path string, depth int) admin.MetaView {
	node := v.root().Read(path, depth)
	digest := sha256.New()
	_ = json.NewEncoder(digest).Encode(node) // a hash takes any write, and a Node is valid JSON
	return admin.MetaView{Version: v.Image.Version(), Digest: hex.EncodeToString(digest.Sum(nil)), Node: node}
}

func (v View) root() admin.Source {
	image := v.Image
	return admin.Folder(
		admin.Named("admin", admin.Folder(
			admin.Named("delete_topics", admin.Source{Children: v.deletions}),
			admin.Named("reassign_partitions", admin.Source{Data: v.reassignments}))),
		admin.Named("brokers", admin.Folder(
			admin.Named("ids", each(image.Brokers(), v.broker)),
			admin.Named("topics", each(image.Topics(), v.topic)))),
		admin.Named("cluster", admin.Folder(admin.Named("id", admin.Leaf(object{"id": image.Cluster().ID, "level": image.Cluster().Level})))),
		admin.Named("config", admin.Folder(
			admin.Named("brokers", each(image.Configs(), brokerConfig)),
			admin.Named("clients", admin.Source{Children: v.clients}),
			admin.Named("groups", each(image.ConfiguredGroups(), groupConfig)),
			admin.Named("ips", admin.Source{Children: v.addresses}),
			admin.Named("topics", each(image.Topics(), v.topicConfig)),
			admin.Named("users", admin.Source{Children: v.users}))),
		admin.Named("controller", admin.Leaf(object{"brokerid": v.Controller})),
		admin.Named("controller_epoch", admin.Leaf(v.Term)),
		admin.Named("links", each(image.Links(), v.link)),
	)
}

// each is a folder with a child for each item that describe gives a name.
func each[T any](items iter.Seq[T], describe func(T) (string, admin.Source)) admin.Source {
	return admin.Source{Children: func(yield func(string, admin.Source) bool) {
		for item := range items {
			if name, source := describe(item); name != "" && !yield(name, source) {
				return
			}
		}
	}}
}

// broker returns a node under /brokers/ids. A fenced broker has none, as its ephemeral znode would be
// gone in ZooKeeper.
func (v View) broker(b *metadata.Broker) (string, admin.Source) {
	if b.State == metadata.Fenced {
		return "", admin.Source{}
	}
	data := object{"broker_epoch": b.Epoch, "state": b.State.String(), "draining": b.Draining, "voter": slices.Contains(v.Voters, b.Node)}
	var endpoints []string
	for _, at := range b.Endpoints {
		endpoints = append(endpoints, at.Listener+"://"+address(at))
	}
	if data["endpoints"] = endpoints; len(endpoints) > 0 {
		data["host"], data["port"] = b.Endpoints[0].Host, b.Endpoints[0].Port
	}
	if b.Rack != "" {
		data["rack"] = b.Rack
	}
	return strconv.Itoa(int(b.ID)), admin.Leaf(data)
}

func (v View) topic(t *metadata.Topic) (string, admin.Source) {
	source := admin.Folder(admin.Named("partitions", each(v.Image.PartitionsOf(t.ID), partition)))
	source.Data = func() any {
		replicas, adding, removing := map[int32][]int32{}, map[int32][]int32{}, map[int32][]int32{}
		for p := range v.Image.PartitionsOf(t.ID) {
			replicas[p.Key.Partition] = p.Replicas
			if p.Reassignment != nil {
				adding[p.Key.Partition], removing[p.Key.Partition] = list(p.AddingReplicas()), list(p.Reassignment.Removing)
			}
		}
		return object{"topic_id": t.ID.String(), "partitions": replicas, "adding_replicas": adding, "removing_replicas": removing}
	}
	return t.Name, source
}

func partition(p *metadata.Partition) (string, admin.Source) {
	return strconv.Itoa(int(p.Key.Partition)), admin.Folder(admin.Named("state", admin.Source{Data: func() any {
		return object{
			"leader": p.Leader, "leader_epoch": p.LeaderEpoch, "partition_epoch": p.PartitionEpoch,
			"isr": list(p.ISR), "eligible": list(p.ELR), "min_isr": p.MinISR,
		}
	}}))
}

// reassignments returns the reassignments in progress, in the form of the file that Kafka's
// reassignment tool takes.
func (v View) reassignments() any {
	moves := []object{}
	for topic := range v.Image.Topics() {
		for p := range v.Image.PartitionsOf(topic.ID) {
			if p.Reassignment != nil {
				moves = append(moves, object{"topic": topic.Name, "partition": p.Key.Partition, "replicas": p.TargetReplicas()})
			}
		}
	}
	return object{"version": 1, "partitions": moves}
}

// deletions yields the nodes under /admin/delete_topics. Each lists topic IDs, because a name may be
// used and deleted again.
func (v View) deletions(yield func(string, admin.Source) bool) {
	pending := map[string]map[string][]int32{}
	for d := range v.Image.DeletedTopics() {
		if pending[d.Name] == nil {
			pending[d.Name] = map[string][]int32{}
		}
		pending[d.Name][d.ID.String()] = d.Pending
	}
	for _, name := range slices.Sorted(maps.Keys(pending)) {
		if !yield(name, admin.Leaf(object{"pending_brokers": pending[name]})) {
			return
		}
	}
}

func brokerConfig(c *metadata.Config) (string, admin.Source) {
	if c.Resource.Kind != metadata.BrokerResource {
		return "", admin.Source{}
	}
	return cmp.Or(c.Resource.Name, "<default>"), admin.Leaf(object{"config": c.Values})
}

func groupConfig(c *metadata.Config) (string, admin.Source) {
	return url.QueryEscape(c.Resource.Name), admin.Leaf(object{"config": c.Values})
}

func (v View) topicConfig(t *metadata.Topic) (string, admin.Source) {
	return t.Name, admin.Source{Data: func() any {
		overrides := map[string]string{}
		maps.Copy(overrides, v.Image.Overrides(metadata.Resource{Kind: metadata.TopicResource, Name: t.Name}))
		return object{"config": overrides}
	}}
}

// list is never null in JSON.
func list(ids []int32) []int32 { return append([]int32{}, ids...) }
