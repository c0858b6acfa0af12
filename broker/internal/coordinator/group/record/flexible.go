package record

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kbin"
)

// This file has helpers for Kafka's flexible encoding (KIP-482), which most records use.

func appendVersion(dst []byte) []byte { return kbin.AppendInt16(dst, 0) }

func appendNoTags(dst []byte) []byte { return append(dst, 0) }

// appendTag ends a structure with one tagged field, whose tag is 0.
func appendTag(dst, field []byte) []byte { return appendField(append(dst, 1), 0, field) }

// privateTag is the tag of a field that Kafka does not have. It is far above Kafka's own tags, and
// Kafka's tools skip it.
const privateTag = 10_000

// appendTagAndPrivate is appendTag, but also stores a text under privateTag unless it is empty.
func appendTagAndPrivate(dst, field []byte, private string) []byte {
	if private == "" {
		return appendTag(dst, field)
	}
	return appendField(appendField(append(dst, 2), 0, field), privateTag, []byte(private))
}

func appendField(dst []byte, tag uint32, field []byte) []byte {
	return append(kbin.AppendUvarint(kbin.AppendUvarint(dst, tag), uint32(len(field))), field...)
}

func appendArray[T any](dst []byte, items []T, appendItem func([]byte, T) []byte) []byte {
	dst = kbin.AppendCompactArrayLen(dst, len(items))
	for _, item := range items {
		dst = appendItem(dst, item)
	}
	return dst
}

// flexible returns a decoder that skips a value's version and calls read for the rest.
func flexible[V Value](read func(*kbin.Reader) V) func([]byte) (Value, error) {
	return func(data []byte) (Value, error) {
		in := kbin.Reader{Src: bytes.Clone(data)}
		in.Int16()
		value := read(&in)
		return value, in.Complete()
	}
}

// readTags reads the tagged fields that end a structure. It passes the field with tag 0 to readFirst,
// unless that is nil, and skips the others.
func readTags(in *kbin.Reader, readFirst func(*kbin.Reader)) {
	readEachTag(in, func(tag uint32, field *kbin.Reader) {
		if tag == 0 && readFirst != nil {
			readFirst(field)
		}
	})
}

func readEachTag(in *kbin.Reader, read func(tag uint32, field *kbin.Reader)) {
	for n := in.Uvarint(); n > 0 && in.Ok(); n-- {
		tag := in.Uvarint()
		field := kbin.Reader{Src: in.Span(int(in.Uvarint()))}
		if read(tag, &field); !field.Ok() {
			*in = field
		}
	}
}

func readArray[T any](in *kbin.Reader, readItem func(*kbin.Reader) T) (items []T) {
	for n := in.CompactArrayLen(); n > 0 && in.Ok(); n-- {
		items = append(items, readItem(in))
	}
	return items
}

// readTagAndPrivate is readTags, but also returns the text under privateTag.
func readTagAndPrivate(in *kbin.Reader, readFirst func(*kbin.Reader)) (private string) {
	readEachTag(in, func(tag uint32, field *kbin.Reader) {
		switch tag {
		case 0:
			readFirst(field)
		case privateTag:
			private = string(field.Src)
		}
	})
	return private
}

// skipTags skips the tagged fields that end a structure, and returns the value that was read before them.
func skipTags[T any](in *kbin.Reader, value T) T {
	readTags(in, nil)
	return value
}

// appendString encodes a compact string of any length. kbin.AppendCompactString appends nothing for one of more than
// 32,767 bytes, which would leave a record that cannot be read. A token's group can be that long, and so can a string
// that an earlier release has stored.
func appendString(dst []byte, text string) []byte {
	return append(kbin.AppendUvarint(dst, uint32(len(text))+1), text...)
}

func appendStrings(dst []byte, texts []string) []byte {
	return appendArray(dst, texts, appendString)
}

func readStrings(in *kbin.Reader) []string { return readArray(in, (*kbin.Reader).CompactString) }
