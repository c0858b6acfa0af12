package kafkaerr

import (
	"reflect"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// EachCode calls visit with every error code in a response, at any depth, other than 0.
func EachCode(response kmsg.Response, visit func(code int16)) {
	eachCode(reflect.ValueOf(response).Elem(), visit)
}

func eachCode(v reflect.Value, visit func(int16)) {
	for _, i := range fieldsWithCodes(v.Type()) {
		field := v.Field(i)
		if field.Kind() == reflect.Slice {
			for j := range field.Len() {
				eachCode(field.Index(j), visit)
			}
		} else if field.Int() != 0 {
			visit(int16(field.Int()))
		}
	}
}

// codeFields caches the results of fieldsWithCodes.
var codeFields sync.Map // of []int, by reflect.Type

// fieldsWithCodes returns the indexes of a structure's ErrorCode field and of its arrays of structures.
func fieldsWithCodes(t reflect.Type) []int {
	if known, ok := codeFields.Load(t); ok {
		return known.([]int)
	}
	var fields []int
	for i := range t.NumField() {
		if f := t.Field(i); f.Name == "ErrorCode" || f.Type.Kind() == reflect.Slice && f.Type.Elem().Kind() == reflect.Struct {
			fields = append(fields, i)
		}
	}
	codeFields.Store(t, fields)
	return fields
}
