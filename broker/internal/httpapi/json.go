package httpapi

import (
	"encoding/json"
	"io"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
)

// jsonFormat writes an empty list as [] and an empty map as {}, so that null always means unknown.
var jsonFormat = huma.Format{
	Marshal: func(w io.Writer, body any) error {
		settable := reflect.New(reflect.TypeOf(body)).Elem()
		settable.Set(reflect.ValueOf(body))
		fillNilCollections(settable)
		return json.NewEncoder(w).Encode(settable.Interface())
	},
	Unmarshal: json.Unmarshal,
}

// fillNilCollections replaces the nil slices and maps in a value by empty ones. It leaves byte slices alone,
// for which null and empty differ.
func fillNilCollections(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		fillNilCollections(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Type().Field(i); field.IsExported() || field.Anonymous {
				fillNilCollections(v.Field(i))
			}
		}
	case reflect.Map:
		if v.IsNil() && v.CanSet() {
			v.Set(reflect.MakeMap(v.Type()))
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return
		}
		if v.IsNil() && v.CanSet() {
			v.Set(reflect.MakeSlice(v.Type(), 0, 0))
		}
		for i := range v.Len() {
			fillNilCollections(v.Index(i))
		}
	}
}
