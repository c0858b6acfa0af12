package layout

import (
	"bytes"
	"reflect"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type requestVersion struct {
	key     kmsg.Key
	version int16
}

// derived caches the layouts, which depend only on the codec.
var derived sync.Map // of *Layout, by requestVersion

// Of returns the layout of a request. The codec, kmsg, publishes no schema, so Of works it out by
// experiment: kmsg's structures list the fields of all versions in order, and a field belongs to a
// version if changing it changes the encoding.
func Of(key kmsg.Key, version int16) *Layout {
	if known, ok := derived.Load(requestVersion{key, version}); ok {
		return known.(*Layout)
	}
	request := key.Request()
	request.SetVersion(version)
	l := &Layout{flexible: request.IsFlexible()}
	l.body, _ = prober{request}.describe(reflect.ValueOf(request).Elem())
	derived.Store(requestVersion{key, version}, l)
	return l
}

// prober finds a request's fields by changing one part at a time, encoding, and putting the part back.
type prober struct{ request kmsg.Request }

func (p prober) encodedWith(part, value reflect.Value) []byte {
	defer part.Set(copyOf(part))
	part.Set(value)
	return p.request.AppendTo(nil)
}

func copyOf(value reflect.Value) reflect.Value {
	c := reflect.New(value.Type()).Elem()
	c.Set(value)
	return c
}

// describe returns the form of a part, and whether the version has it as an ordinary field. A tagged
// field is recognised by the encoding growing more than it should, because its tag appears only once
// it differs from its default.
func (p prober) describe(part reflect.Value) (f field, present bool) {
	kind := part.Type()
	switch {
	case kind.Kind() == reflect.Struct:
		return p.describeStructure(part)
	case kind.Kind() == reflect.String, kind.Kind() == reflect.Pointer && kind.Elem().Kind() == reflect.String:
		one := reflect.ValueOf(new("x"))
		if kind.Kind() == reflect.String {
			one = one.Elem().Convert(kind)
		}
		return field{form: text}, len(p.encodedWith(part, one)) == len(p.request.AppendTo(nil))+1
	case kind.Kind() == reflect.Pointer:
		return p.describeNullable(part)
	case kind.Kind() == reflect.Slice:
		return p.describeSlice(part)
	}
	before, after := p.request.AppendTo(nil), p.encodedWith(part, changed(part))
	return field{form: fixed, size: int(kind.Size())}, len(before) == len(after) && !bytes.Equal(before, after)
}

// changed returns a value of the same fixed-size type that differs from part.
func changed(part reflect.Value) reflect.Value {
	value := copyOf(part)
	switch {
	case value.CanInt():
		value.SetInt(value.Int() + 1)
	case value.CanUint():
		value.SetUint(value.Uint() + 1)
	case value.CanFloat():
		value.SetFloat(value.Float() + 1)
	case value.Kind() == reflect.Bool:
		value.SetBool(!value.Bool())
	default:
		value.Index(0).Set(changed(value.Index(0))) // a UUID
	}
	return value
}

func (p prober) describeStructure(part reflect.Value) (f field, present bool) {
	f.form = structure
	for i := range part.NumField() {
		if name := part.Type().Field(i).Name; name == "UnknownTags" || name == "Version" && part.Addr().Interface() == p.request {
			continue
		}
		if inner, present := p.describe(part.Field(i)); present {
			f.fields = append(f.fields, inner)
		}
	}
	return f, len(f.fields) > 0
}

// describeNullable describes a pointer to a structure. No request that is served has one as a tagged field.
func (p prober) describeNullable(part reflect.Value) (f field, present bool) {
	defer part.Set(copyOf(part))
	part.Set(withDefaults(reflect.SliceOf(part.Type().Elem()), 1).Index(0).Addr())
	element, present := p.describe(part.Elem())
	return field{form: nullable, element: &element}, present
}

func (p prober) describeSlice(part reflect.Value) (f field, present bool) {
	var sizes [3]int
	for count := range sizes {
		sizes[count] = len(p.encodedWith(part, withDefaults(part.Type(), count)))
	}
	if step := sizes[1] - sizes[0]; step == 0 || sizes[2]-sizes[1] != step {
		return f, false
	}
	if part.Type().Elem().Kind() == reflect.Uint8 {
		return field{form: blob}, true
	}
	defer part.Set(copyOf(part))
	part.Set(withDefaults(part.Type(), 1))
	element, _ := p.describe(part.Index(0))
	return field{form: array, size: int(part.Type().Elem().Size()), element: &element}, true
}

func withDefaults(slice reflect.Type, count int) reflect.Value {
	elements := reflect.MakeSlice(slice, count, count)
	for i := range count {
		if element, ok := elements.Index(i).Addr().Interface().(interface{ Default() }); ok {
			element.Default()
		}
	}
	return elements
}
