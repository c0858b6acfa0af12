package golden

import (
	"maps"
	"reflect"
	"slices"
)

// Unset returns the stored fields that are zero in all the values, as sorted names of the form Type.Field. It does not
// look inside such a field. With it a test shows that its examples of a format leave nothing out.
func Unset(values ...any) []string {
	isSet := map[string]bool{}
	for _, value := range values {
		markSet(isSet, reflect.ValueOf(value))
	}
	maps.DeleteFunc(isSet, func(_ string, set bool) bool { return set })
	return slices.Sorted(maps.Keys(isSet))
}

func markSet(isSet map[string]bool, value reflect.Value) {
	switch value.Kind() {
	case reflect.Pointer:
		markSet(isSet, value.Elem())
	case reflect.Slice, reflect.Map:
		for _, item := range value.Seq2() {
			markSet(isSet, item)
		}
	case reflect.Struct:
		for field, content := range value.Fields() {
			if !field.IsExported() || field.Tag.Get("cbor") == "-" {
				continue
			}
			name := value.Type().Name() + "." + field.Name
			if isSet[name] = isSet[name] || !content.IsZero(); !content.IsZero() {
				markSet(isSet, content)
			}
		}
	default:
	}
}
