//go:build compat

package differential_test

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A normalised answer is a tree of these two, with strings as its leaves.
type (
	fields   map[string]any
	elements map[string]any // by identity, since the order in an answer means nothing
)

// identityFields name an element of an array. The first that it has counts.
var identityFields = []string{"Partition", "Topic", "TopicID", "Name", "Group", "TransactionalID", "Key", "ResourceName", "MemberID", "NodeID", "ApiKey", "FirstOffset", "Type", "GroupID", "SubtopologyID", "StatusCode"}

// ignoredFields hold prose, or are not on the wire.
var ignoredFields = []string{"Version", "ErrorMessage", "AcknowledgeErrorMessage", "Documentation", "UnknownTags"}

const noError = "NONE"

func (s *caseRun) normalise(response kmsg.Response) any {
	return s.tree("", reflect.ValueOf(response))
}

func (s *caseRun) tree(field string, v reflect.Value) any {
	switch {
	case v.Kind() == reflect.Pointer && v.IsNil():
		return "null"
	case v.Kind() == reflect.Pointer:
		return s.tree(field, v.Elem())
	case v.Kind() == reflect.Struct:
		return s.structTree(v)
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
		return s.arrayTree(v)
	case field == "RecordBatches" || field == "Records":
		return batchesTree(v.Bytes())
	default:
		return s.leaf(field, v.Interface())
	}
}

func (s *caseRun) structTree(v reflect.Value) fields {
	tree := fields{}
	for field, value := range v.Fields() {
		if strings.HasSuffix(v.Type().Name(), "GroupDescribeResponseGroup") && field.Name == "Epoch" {
			field.Name = "GroupEpoch" // as opposed to a leader's epoch, which is compared as it is
		}
		if !slices.Contains(ignoredFields, field.Name) {
			tree[field.Name] = s.tree(field.Name, value)
		}
	}
	for _, broker := range s.system.Brokers() {
		if tree["NodeID"] == fmt.Sprint(broker.ID) && fmt.Sprint(tree["Host"], ":", tree["Port"]) == broker.Addr {
			tree["Port"] = "the broker's port"
			if strings.HasPrefix(v.Type().Name(), "FindCoordinator") && broker.ID == s.system.coordinator {
				tree["NodeID"] = "the coordinator"
			}
		}
	}
	return tree
}

func (s *caseRun) arrayTree(v reflect.Value) any {
	if v.IsNil() {
		return "null"
	}
	tree := elements{}
	for _, element := range v.Seq2() {
		item := s.structTree(element)
		identity := ""
		for _, field := range identityFields {
			if text, ok := item[field].(string); ok && !slices.Contains([]string{`""`, "null", "zero"}, text) {
				identity = cmp.Or(identity, text)
			}
		}
		for tree[identity] != nil {
			identity += "+"
		}
		tree[identity] = item
	}
	return tree
}

// leaf normalises one value. Where two correct brokers may choose different values, it keeps only whether
// there is one.
func (s *caseRun) leaf(field string, value any) string {
	text := strings.ReplaceAll(fmt.Sprint(value), s.prefix, "")
	if data, ok := value.([]byte); ok && data == nil {
		return "null"
	}
	if text == "" {
		return `""`
	}
	switch field {
	case "ErrorCode", "ConfigErrorCode", "AcknowledgeErrorCode":
		return errorName(value.(int16))
	case "TopicID":
		return s.topicIDName(value.([16]byte))
	case "ApiKey":
		return kmsg.NameForKey(value.(int16))
	case "StatusDetail":
		return "a text"
	case "EndpointInformationEpoch": // Members only send it back.
		return "a number"
	case "ClusterID":
		return "an ID"
	case "MemberID", "LeaderID":
		if id, ok := value.(string); ok {
			return s.memberName(id)
		}
	case "ProducerID", "ControllerID":
		if !strings.HasPrefix(text, "-") {
			return "an ID"
		}
	case "SessionID":
		if text != "0" {
			return s.alias("session", value)
		}
	case "MemberEpoch", "GroupEpoch", "AssignmentEpoch":
		if value.(int32) > 0 {
			return s.alias("epoch", value)
		}
	case "LogAppendTime", "Timestamp", "StartTimestamp", "LastTimestamp":
		return timeName(value.(int64))
	case "ISR", "Partitions":
		return fmt.Sprint(slices.Sorted(slices.Values(value.([]int32))))
	}
	return text
}

func errorName(code int16) string {
	if err := kerr.TypedErrorForCode(code); err != nil {
		return err.Message
	}
	return noError
}

func (s *caseRun) topicIDName(id [16]byte) string {
	for topic, known := range s.topicIDs {
		if known == id {
			return "ID of " + strings.TrimPrefix(topic, s.prefix)
		}
	}
	if id == [16]byte{} {
		return "zero"
	}
	return "an ID"
}

// memberName keeps the IDs that a case makes up, and numbers those that a broker does.
func (s *caseRun) memberName(id string) string {
	if strings.HasPrefix(id, "member-") {
		return id
	}
	return s.alias("member", id)
}

// alias numbers the values of a kind in the order in which the case meets them.
func (s *caseRun) alias(kind string, value any) string {
	if !slices.Contains(s.aliases[kind], value) {
		s.aliases[kind] = append(s.aliases[kind], value)
	}
	return fmt.Sprint(kind, " ", slices.Index(s.aliases[kind], value)+1)
}

func timeName(milliseconds int64) string {
	if time.Since(time.UnixMilli(milliseconds)).Abs() < time.Hour {
		return "now"
	}
	return fmt.Sprint(milliseconds)
}

func children(tree any) (nodes map[string]any, pathFormat string) {
	switch tree := tree.(type) {
	case fields:
		return tree, "%s.%s"
	case elements:
		return tree, "%s[%s]"
	}
	return nil, ""
}

func holdsError(tree any) bool {
	nodes, _ := children(tree)
	for name, node := range nodes {
		if name == "ErrorCode" && node != noError || holdsError(node) {
			return true
		}
	}
	return false
}

type difference struct{ field, ikada, kafka string }

// diff reports each leaf that differs, and each subtree that only one side has.
func diff(path string, ikada, kafka any) (found []difference) {
	ours, format := children(ikada)
	theirs, _ := children(kafka)
	if ours == nil || theirs == nil {
		if summary(ikada) == summary(kafka) {
			return nil
		}
		return []difference{{cmp.Or(strings.TrimPrefix(path, "."), "answer"), summary(ikada), summary(kafka)}}
	}
	both := maps.Clone(ours)
	maps.Copy(both, theirs)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		found = append(found, diff(fmt.Sprintf(format, path, name), ours[name], theirs[name])...)
	}
	return found
}

func summary(tree any) string {
	if text, ok := tree.(string); ok {
		return text
	}
	switch nodes, _ := children(tree); {
	case nodes == nil:
		return "absent"
	case len(nodes) == 0:
		return "empty"
	default:
		return "present"
	}
}
