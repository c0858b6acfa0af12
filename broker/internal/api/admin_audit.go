package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// describe returns the event for a request's JSON body.
func (o operationAudit) describe(body []byte) audit.Event {
	// The operation's own decoder takes a field's name in any case and uses the last that it finds, so this must too.
	var fields []reflect.StructField
	for i, name := range append([]string{o.nameField}, o.shown...) {
		fields = append(fields, reflect.StructField{
			Name: "F" + strconv.Itoa(i), Type: reflect.TypeFor[lastValue](), Tag: reflect.StructTag(`json:"` + cmp.Or(name, "-") + `"`),
		})
	}
	values := reflect.New(reflect.StructOf(fields))
	_ = json.NewDecoder(bytes.NewReader(body)).Decode(values.Interface()) // The operation refuses a body that is not JSON.
	event := audit.Event{Resource: audit.Resource{Type: cmp.Or(o.resourceType, audit.Cluster), Name: values.Elem().Field(0).String()}}
	if o.nameField == "url" && config.RemoteURLMayHoldKeys(event.Name) { // The operation has not checked it yet.
		event.Name = audit.Hidden
	}
	for i, name := range o.shown {
		if value := values.Elem().Field(i + 1).String(); value != "" {
			event.Changes = append(event.Changes, audit.Change{Name: name, New: &value})
		}
	}
	return event
}

// lastValue is a JSON value as text. As in any Go field, null leaves an earlier value in place.
type lastValue string

func (v *lastValue) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(v)) != nil {
		*v = lastValue(data)
	}
	return nil
}

// beginOperation records an admin operation that is about to run, unless it only reads or the controller records it.
func (c *caller) beginOperation(ctx context.Context, body []byte) error {
	if class := auditedOperations[c.request.operation]; !class.readsOnly && !class.inMetadata {
		return c.beginChanges(ctx, audit.Changes, class.describe(body))
	}
	return nil
}

// recordOperation completes the record of an admin operation.
func (c *caller) recordOperation(body []byte, err error) {
	if class := auditedOperations[c.request.operation]; !class.readsOnly {
		c.recordResults(func(yield func(audit.Resource, int16) bool) { yield(class.describe(body).Resource, kafkaerr.Code(err)) }, true)
	}
}

// readAudit answers a query of the trail, for those who may read the audit topic.
func (h *adminHandler) readAudit(ctx context.Context, c *caller, query admin.AuditQuery) (admin.AuditPage, error) {
	if err := c.authorize(opRead, auth.Topic(internaltopic.Audit)); err != nil {
		return admin.AuditPage{}, kafkaerr.New(kerr.TopicAuthorizationFailed,
			"%s is not authorized: the audit trail needs READ on the topic %s, in an ACL with exactly that name", c.Principal, internaltopic.Audit)
	}
	return h.trail.Read(ctx, query)
}
