package api

import (
	"iter"
	"reflect"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/audit"
)

// The outcomes of a request are read from its response by the names of the fields, which are alike in all of Kafka's
// APIs. So no handler reports them, and none can report anything but what the client is told.

// results yields the error code of each item of a request, with the resource that it is for. That is the cluster if the
// item names none.
type results = iter.Seq2[audit.Resource, int16]

func resultsOf(request kmsg.Request, response kmsg.Response) results {
	return func(yield func(audit.Resource, int16) bool) {
		whole := resourceIn(reflect.ValueOf(request).Elem(), audit.Resource{Type: audit.Cluster})
		eachResult(reflect.ValueOf(response).Elem(), whole, true, yield)
	}
}

// eachResult yields the codes in a structure and its arrays. A response's own code of 0 says nothing of its items.
func eachResult(v reflect.Value, resource audit.Resource, isWhole bool, yield func(audit.Resource, int16) bool) bool {
	if resource.Type != audit.Group { // A group's offsets are its own, and not their topic's.
		resource = resourceIn(v, resource)
	}
	if code := v.FieldByName("ErrorCode"); code.IsValid() && (!isWhole || code.Int() != 0) && !yield(resource, int16(code.Int())) {
		return false
	}
	for i := range v.NumField() {
		if items := v.Field(i); items.Kind() == reflect.Slice && items.Type().Elem().Kind() == reflect.Struct {
			for j := range items.Len() {
				if !eachResult(items.Index(j), resource, false, yield) {
					return false
				}
			}
		}
	}
	return true
}

var (
	resourceFields = map[string]string{"Topic": audit.Topic, "Group": audit.Group, "GroupID": audit.Group, "User": audit.User}
	configTypes    = map[kmsg.ConfigResourceType]string{
		kmsg.ConfigResourceTypeTopic: audit.Topic, kmsg.ConfigResourceTypeGroupConfig: audit.Group,
		kmsg.ConfigResourceTypeBroker: audit.Broker, kmsg.ConfigResourceTypeBrokerLogger: audit.Logger,
	}
)

// resourceIn returns the resource that a structure names, or else outer.
func resourceIn(v reflect.Value, outer audit.Resource) audit.Resource {
	for field, value := range v.Fields() {
		value = reflect.Indirect(value)
		switch kind := resourceFields[field.Name]; {
		case kind != "" && value.Kind() == reflect.String:
			return audit.Resource{Type: kind, Name: value.String()}
		case field.Name == "BrokerID":
			return audit.Resource{Type: audit.Broker, Name: strconv.FormatInt(value.Int(), 10)}
		case field.Type == reflect.TypeFor[kmsg.ConfigResourceType]():
			if kind, name := configTypes[kmsg.ConfigResourceType(value.Int())], v.FieldByName("ResourceName").String(); kind != "" && name != "" {
				return audit.Resource{Type: kind, Name: name}
			}
		}
	}
	return outer
}

// validatesOnly reports whether a request asks only whether it would succeed.
func validatesOnly(request kmsg.Request) bool {
	field := reflect.ValueOf(request).Elem().FieldByName("ValidateOnly")
	return field.IsValid() && field.Bool()
}
