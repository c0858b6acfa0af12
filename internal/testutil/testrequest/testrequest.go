// Package testrequest builds a plausible request for any API, for tests that walk them all.
package testrequest

import (
	"reflect"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// Names are the resources that a request refers to.
type Names struct {
	Topic, Group, Transaction string
	TopicID                   [16]byte
}

// New returns a request that names partition 0 of the topic, the group and the transactional ID, wherever the
// API has a field for them.
func New(key kmsg.Key, version int16, names Names) kmsg.Request {
	request := key.Request()
	fill(reflect.ValueOf(request).Elem(), map[string]any{
		"Topic": names.Topic, "TopicNames": []string{names.Topic}, "SubscribedTopicNames": []string{names.Topic}, "ResourceName": names.Topic,
		"TopicID": names.TopicID, "ResourceType": kmsg.ConfigResourceTypeTopic, "Partitions": []int32{0},
		"Group": names.Group, "Groups": []string{names.Group}, "CoordinatorKey": names.Group, "CoordinatorKeys": []string{names.Group},
		"GroupID": names.Group, "GroupIDs": []string{names.Group},
		"TransactionalID": names.Transaction, "TransactionalIDs": []string{names.Transaction},
		"Acks": int16(-1), "TimeoutMillis": int32(5000), "TransactionTimeoutMillis": int32(5000), "Name": "someone",
		"NumPartitions": int32(1), "ReplicationFactor": int16(1), "Count": int32(2), "ReplicaID": int32(-1), "PartitionMaxBytes": int32(1 << 20),
		"MemberID": "member", "ProtocolType": "consumer", "Protocol": "range", "ClientSoftwareName": "test", "ClientSoftwareVersion": "1",
		"Records": []byte(batch.Build([]batch.Record{{Timestamp: time.Now().UnixMilli(), Value: []byte("value")}})),
	})
	switch r := request.(type) {
	case *kmsg.MetadataRequest:
		r.Topics[0].TopicID = [16]byte{}
	case *kmsg.DeleteTopicsRequest:
		r.Topics[0].TopicID = [16]byte{}
	case *kmsg.InitProducerIDRequest:
		r.ProducerID, r.ProducerEpoch = -1, -1
	case *kmsg.StreamsGroupHeartbeatRequest:
		// It lacks a rebalance timeout and lists of tasks, so that it never changes the group's type.
		r.Topology = &kmsg.StreamsGroupHeartbeatRequestTopology{
			Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{{SubtopologyID: "0", SourceTopics: []string{names.Topic}}},
		}
	case *kmsg.CreateACLsRequest:
		r.Creations[0] = kmsg.CreateACLsRequestCreation{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: names.Topic, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			Principal: "User:someone", Host: "*", Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
		}
	case *kmsg.AlterClientQuotasRequest:
		r.Entries = []kmsg.AlterClientQuotasRequestEntry{{
			Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user", Name: new("someone")}},
			Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "producer_byte_rate", Value: 1 << 30}},
		}}
	case *kmsg.DescribeACLsRequest:
		r.ResourceType, r.Operation, r.PermissionType = kmsg.ACLResourceTypeTopic, kmsg.ACLOperationAny, kmsg.ACLPermissionTypeAny
	case *kmsg.DeleteACLsRequest:
		f := &r.Filters[0]
		f.ResourceType, f.Operation, f.PermissionType = kmsg.ACLResourceTypeTopic, kmsg.ACLOperationRead, kmsg.ACLPermissionTypeAllow
	}
	request.SetVersion(version)
	return request
}

// listed are the arrays of structures that get one element.
var listed = map[string]bool{
	"Topics": true, "Partitions": true, "Groups": true, "Resources": true, "Markers": true, "Creations": true, "Filters": true, "Users": true, "Deletions": true,
	"Dirs": true, "Transactions": true,
}

func fill(structure reflect.Value, values map[string]any) {
	for i := range structure.NumField() {
		field, name := structure.Field(i), structure.Type().Field(i).Name
		switch value := reflect.ValueOf(values[name]); {
		case value.IsValid() && value.Type() == field.Type():
			field.Set(value)
		case value.IsValid() && reflect.PointerTo(value.Type()) == field.Type():
			field.Set(reflect.New(value.Type()))
			field.Elem().Set(value)
		case listed[name] && field.Type().Elem().Kind() == reflect.Struct:
			field.Set(reflect.MakeSlice(field.Type(), 1, 1))
			field.Index(0).Addr().Interface().(interface{ Default() }).Default()
			fill(field.Index(0), values)
		}
	}
}

// ErrorCodes lists the codes in a response that are not 0, without repeats.
func ErrorCodes(response kmsg.Response) (codes []int16) {
	kafkaerr.EachCode(response, func(code int16) {
		if !slices.Contains(codes, code) {
			codes = append(codes, code)
		}
	})
	return codes
}
