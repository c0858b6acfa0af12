package changes

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/scram"
	"github.com/ikada-io/ikada/metadata"
)

// properties is what the trail says of one resource, by name.
type properties map[string]property

// property is a value with the text that is shown for it. They differ for a secret, whose change is recorded without it.
type property struct {
	value any
	shown *string
}

func (p property) equals(other property) bool { return reflect.DeepEqual(p.value, other.value) }

func (p properties) set(name string, value any) { p[name] = property{value, new(fmt.Sprint(value))} }

func (p properties) setSecret(name string, value any) { p[name] = property{value, new(audit.Hidden)} }

// setUnlessZero leaves out a value that stands for "none".
func (p properties) setUnlessZero(name string, value any) {
	if !reflect.ValueOf(value).IsZero() {
		p.set(name, value)
	}
}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

// fieldsOf describes the fields of a record that are not zero, so that a field that is added later is audited too. names
// gives some fields other names than their own, or "" to leave them out. The metadata keeps keys, salts and encrypted
// text as bytes, so a field that contains any counts as a secret.
func fieldsOf(record any, names map[string]string) properties {
	described := properties{}
	for field, value := range reflect.ValueOf(record).Elem().Fields() {
		name, renamed := names[field.Name]
		if !renamed {
			name = strings.ToLower(wordStart.ReplaceAllString(field.Name, "${1}_$2"))
		}
		switch {
		case name == "" || !field.IsExported() || value.IsZero():
		case containsBytes(field.Type):
			described.setSecret(name, value.Interface())
		default:
			described.set(name, reflect.Indirect(value).Interface())
		}
	}
	return described
}

func containsBytes(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Slice, reflect.Array:
		return t.Elem().Kind() == reflect.Uint8 || containsBytes(t.Elem())
	case reflect.Pointer, reflect.Map:
		return containsBytes(t.Elem())
	case reflect.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool { return containsBytes(f.Type) })
	default:
		return false
	}
}

func clusterProperties(image *metadata.Image) properties {
	described := properties{}
	described.set("level", image.Cluster().Level)
	return described
}

// brokerProperties leaves out the broker's state and directories, which change without anybody's asking.
func brokerProperties(broker *metadata.Broker) properties {
	described := properties{}
	described.set("node", broker.Node)
	described.setUnlessZero("rack", broker.Rack)
	described.setUnlessZero("build", broker.Build)
	described.setUnlessZero("decommissioning", broker.Draining)
	described.setUnlessZero("throttle", broker.DrainThrottle)
	return described
}

func topicProperties(topic *metadata.Topic) properties {
	described := properties{}
	described.set("id", topic.ID)
	described.set("partitions", topic.PartitionCount)
	if topic.Restore != nil {
		described.set("restored_from", topic.Restore.Source)
	}
	if mirror := topic.Mirror; mirror != nil {
		described.setUnlessZero("link", mirror.Link)
		described.set("mirror", map[metadata.MirrorEnd]string{0: "read-only", metadata.Promoted: "promoted", metadata.FailedOver: "failed-over"}[mirror.End])
	}
	return described
}

var mirrorStates = map[metadata.MirrorState]string{
	metadata.MirrorCopying: "copying", metadata.MirrorHalted: "halted", metadata.MirrorStopping: "stopping",
	metadata.MirrorStopped: "stopped", metadata.MirrorEnded: "ended", metadata.MirrorReversing: "reversing", metadata.MirrorRestoring: "restoring",
}

func partitionProperties(partition *metadata.Partition) properties {
	described, prefix := properties{}, fmt.Sprintf("partition %d ", partition.Key.Partition)
	described.set(prefix+"replicas", partition.TargetReplicas())
	described.set(prefix+"leader", partition.Leader)
	if partition.Reassignment != nil {
		described.setUnlessZero(prefix+"throttle", partition.Reassignment.Throttle)
	}
	if partition.Mirror != nil {
		described.set(prefix+"mirror", mirrorStates[partition.Mirror.State])
		described.setUnlessZero(prefix+"may_be_stale", partition.Mirror.StaleAt != 0)
	}
	return described
}

func settingProperties(overrides map[string]string) properties {
	described := properties{}
	for key, value := range overrides {
		if config.MayBeSecret(key, value) {
			described.setSecret(key, value)
		} else {
			described.set(key, value)
		}
	}
	return described
}

func userProperties(user *metadata.User) properties {
	described := fieldsOf(user, map[string]string{"Name": "", "Credentials": ""})
	for _, credential := range user.Credentials {
		mechanism, _ := scram.Find(int8(credential.Mechanism))
		if old := credential.Old; old != nil {
			described.set(mechanism.Name+" old password kept until", audit.Time(old.UntilMillis))
		}
		credential.Old = nil
		described.setSecret(mechanism.Name, credential)
	}
	return described
}

var quotaNames = map[string]string{
	"Entity": "", "Produce": "producer_byte_rate", "Fetch": "consumer_byte_rate",
	"Request": "request_percentage", "Mutation": "controller_mutation_rate", "Connection": "connection_creation_rate",
}

func quotaProperties(quota *metadata.Quota) properties { return fieldsOf(quota, quotaNames) }

// quotaResource names an entity as in user=alice,client-id=<default>.
func quotaResource(entity metadata.QuotaEntity) audit.Resource {
	var parts []string
	for i, selector := range [...]metadata.QuotaSelector{entity.User, entity.Client, entity.Address} {
		switch name := [...]string{"user", "client-id", "ip"}[i]; selector.Scope {
		case metadata.ScopeDefault:
			parts = append(parts, name+"=<default>")
		case metadata.ScopeNamed:
			parts = append(parts, name+"="+selector.Name)
		}
	}
	return audit.Resource{Type: audit.Quota, Name: strings.Join(parts, ",")}
}

var storeStates = map[metadata.RemoteStoreState]string{metadata.StoreReadOnly: "read-only", metadata.StoreClaiming: "claiming", metadata.StoreOwned: "owned"}

// storeProperties leaves out the progress of the backups.
func storeProperties(store *metadata.RemoteStore) properties {
	described := properties{}
	described.set("url", store.URL)
	described.set("state", storeStates[store.State])
	described.setUnlessZero("off", store.Off)
	described.setUnlessZero("conflict", store.Conflict)
	if len(store.Key) > 0 {
		described.setSecret("key", store.Key)
	}
	return described
}

// linkProperties leaves out the ACLs and quotas that the link has copied, which have events of their own.
func linkProperties(link *metadata.Link) properties {
	return fieldsOf(link, map[string]string{"Name": "", "ID": "", "ACLs": "", "Quotas": "", "SkipACLs": "skip_acls"})
}
