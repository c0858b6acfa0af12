package kafkaerr

import (
	"reflect"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// EachCode visits every error code in a response, at any depth, but not those that mean success.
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

var codeFields sync.Map // of []int, by reflect.Type

// fieldsWithCodes lists a structure's error code and its arrays of structures.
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
