package changes

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/metadata"
)

// notAudited are the records that are the cluster's own bookkeeping.
var notAudited = map[string]bool{"ControllerTerm": true, "AdminResult": true, "RemoteLog": true, "AuditEntry": true, "AuditRemoval": true}

func TestEveryTypeOfRecordIsDescribed(t *testing.T) {
	type r = metadata.Record
	id, secret := metadata.TopicID{}, []byte("hunter2")
	id[15] = 1
	key, settings := metadata.TopicIDPartition{Topic: id}, metadata.Resource{Kind: metadata.TopicResource, Name: "t"}
	pattern := metadata.ResourcePattern{Type: kmsg.ACLResourceTypeGroup, Prefixed: true, Name: "app-"}
	rule := func(user string) metadata.ACLEntry {
		return metadata.ACLEntry{Principal: "User:" + user, Host: "*", Operation: kmsg.ACLOperationRead, Deny: user == "c"}
	}
	user := func(key []byte, old *metadata.OldPassword) r {
		return r{User: &metadata.User{Name: "u", Credentials: []metadata.Credential{{Mechanism: metadata.ScramSHA256, StoredKey: key, Old: old}}}}
	}
	entity := metadata.QuotaEntity{User: metadata.QuotaSelector{Scope: metadata.ScopeNamed, Name: "u"}, Client: metadata.QuotaSelector{Scope: metadata.ScopeDefault}}

	image, covered := metadata.NewImage(), map[string]bool{}
	step := func(byClient bool, want string, records ...r) {
		t.Helper()
		next, _ := image.Apply(image.Version()+1, records)
		var lines []string
		for _, event := range Between(image, next, records, byClient) {
			lines = append(lines, fmt.Sprintf("%s: %s", event.Resource, strings.Join(event.FirstDetails(99), "; ")))
		}
		assert.Equal(t, want, strings.Join(lines, "\n"))
		for field, value := range reflect.ValueOf(records[0]).Fields() {
			covered[field.Name] = covered[field.Name] || !value.IsNil() && want != ""
		}
		image = next
	}
	step(true, "cluster: level=3 (was 0)", r{Cluster: &metadata.Cluster{Level: 3}})
	step(false, "", r{Cluster: &metadata.Cluster{Level: 3, NextProducerID: 1000}})
	step(false, "broker:1: created; node=n", r{Broker: &metadata.Broker{ID: 1, Node: "n"}})
	step(false, "", r{Broker: &metadata.Broker{ID: 1, Node: "n", State: metadata.Live, Epoch: 9}})
	step(true, "broker:1: decommissioning=true", r{Broker: &metadata.Broker{ID: 1, Node: "n", Draining: true}})
	step(false, "broker:1: deleted; decommissioning removed (was true); node removed (was n)", r{RemovedBroker: &metadata.RemovedBroker{ID: 1, Node: "n"}})

	step(true, "topic:t: created; id=AAAAAAAAAAAAAAAAAAAAAQ; partitions=1; replication_factor=2; retention.ms=5",
		r{Topic: &metadata.Topic{ID: id, Name: "t", PartitionCount: 1}}, r{Config: &metadata.Config{Resource: settings, Values: map[string]string{"retention.ms": "5"}}},
		r{Partition: &metadata.Partition{Key: key, Replicas: []int32{1, 2}, Leader: 1}})
	step(false, "", r{Partition: &metadata.Partition{Key: key, Replicas: []int32{1, 2}, Leader: 2}})
	step(true, "topic:t: partition 0 leader=3 (was 2); partition 0 replicas=[3 2] (was [1 2])", r{Partition: &metadata.Partition{Key: key, Replicas: []int32{3, 2}, Leader: 3}})
	step(true, "topic:t: retention.ms=1 (was 5)", r{Config: &metadata.Config{Resource: settings, Values: map[string]string{"retention.ms": "1"}}})
	step(true, "topic:t: deleted; id removed (was AAAAAAAAAAAAAAAAAAAAAQ); partitions removed (was 1); replication_factor removed (was 2); retention.ms removed (was 1)",
		r{DeletedTopic: &metadata.DeletedTopic{ID: id, Name: "t", Pending: []int32{2}}})
	step(false, "", r{DeletedTopic: &metadata.DeletedTopic{ID: id, Name: "t"}})
	step(true, "cluster: ssl.key.password=(secret)",
		r{Config: &metadata.Config{Resource: metadata.Resource{Kind: metadata.BrokerResource}, Values: map[string]string{"ssl.key.password": "hunter2"}}})

	step(true, "group:app-: prefixed_acl=allow READ from * to User:a; prefixed_acl=allow READ from * to User:b",
		r{AccessList: &metadata.AccessList{Pattern: pattern, Entries: []metadata.ACLEntry{rule("a"), rule("b")}}})
	step(true, "group:app-: prefixed_acl removed (was allow READ from * to User:a); prefixed_acl=deny READ from * to User:c",
		r{AccessList: &metadata.AccessList{Pattern: pattern, Entries: []metadata.ACLEntry{rule("b"), rule("c")}}})
	step(true, "user:u: created; SCRAM-SHA-256=(secret)", user(secret, nil))
	step(true, "user:u: SCRAM-SHA-256=(secret) (was (secret)); SCRAM-SHA-256 old password kept until=1970-01-01T00:00:01.000Z",
		user([]byte("next"), &metadata.OldPassword{StoredKey: secret, UntilMillis: 1000}))
	step(true, "quota:user=u,client-id=<default>: created; producer_byte_rate=5", r{Quota: &metadata.Quota{Entity: entity, Produce: 5}})
	step(true, "link:l: created; credentials=(secret); source=[a:1]; source_cluster_id=x",
		r{Link: &metadata.Link{Name: "l", ID: 1, Source: []string{"a:1"}, SourceClusterID: "x", Credentials: secret}})
	step(false, "backup:s3://b: created; key=(secret); state=claiming; url=s3://b", r{RemoteStore: &metadata.RemoteStore{ID: 1, URL: "s3://b", State: metadata.StoreClaiming, Key: secret}})
	step(false, "", r{RemoteStore: &metadata.RemoteStore{ID: 1, URL: "s3://b", State: metadata.StoreClaiming, Key: secret, SnapshotVersion: 5}})

	for field := range reflect.TypeFor[r]().Fields() {
		require.NotEqual(t, notAudited[field.Name], covered[field.Name], "Between must describe a %s record, and this test must show it", field.Name)
	}
}
