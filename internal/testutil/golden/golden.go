// Package golden checks that stored and peer formats still match the files in a package's testdata. Running
// the tests with -extend adds new entries to those files, but never changes or removes one, and adds no field
// while the newest cluster level is frozen. The package also keeps each level's sample of stored files.
package golden

import (
	"encoding/hex"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var extend = flag.Bool("extend", false, "add new formats to the golden files")

const advice = "a new format takes effect only from a new cluster level; then run this test with -extend"

// Bytes checks data against testdata/NAME.hex, and returns it.
func Bytes(t *testing.T, name string, data []byte) []byte {
	t.Helper()
	var lines []string
	for line := range slices.Chunk(data, 48) {
		lines = append(lines, hex.EncodeToString(line))
	}
	stored := read(t, name+".hex")
	if stored == nil {
		write(t, name+".hex", lines, lines)
		return data
	}
	require.Equal(t, stored, lines, "these bytes are frozen")
	return data
}

// Shapes checks the CBOR keys and types of values against testdata/shapes.txt. Names in Go are free to change.
func Shapes(t *testing.T, values map[string]any) {
	t.Helper()
	var lines []string
	for name, value := range values {
		lines = describe(lines, name, reflect.TypeOf(value))
	}
	slices.Sort(lines)
	stored := read(t, "shapes.txt")
	require.Empty(t, without(stored, lines), "these fields are frozen")
	added := without(lines, stored)
	if len(added) > 0 && *extend {
		RequireOpenLevel(t)
	}
	for _, line := range added {
		// An older binary refuses a key that it does not know, even with a zero value.
		parent, isField := strings.CutSuffix(strings.TrimRight(strings.Fields(line)[0], "0123456789"), ".")
		if isField && slices.ContainsFunc(stored, func(old string) bool { return strings.HasPrefix(old, parent+" ") }) {
			require.Contains(t, line, "omit", "a new field is left out while it is zero")
		}
	}
	write(t, "shapes.txt", lines, added)
}

func describe(lines []string, path string, of reflect.Type, options ...string) []string {
	for of.Kind() == reflect.Pointer {
		of = of.Elem()
	}
	kind := of.Kind().String()
	switch of.Kind() {
	case reflect.Array:
		kind = fmt.Sprintf("[%d]%s", of.Len(), of.Elem().Kind())
	case reflect.Map:
		kind = "map by " + of.Key().Kind().String()
		fallthrough
	case reflect.Slice:
		lines = describe(lines, path+"[]", of.Elem())
	case reflect.Struct:
		for i := range of.NumField() {
			field := of.Field(i)
			tag := strings.Split(strings.Replace(field.Tag.Get("cbor"), ",keyasint", "", 1), ",")
			switch {
			case tag[0] == "-":
			case field.Name == "_":
				kind += " " + tag[1]
			case tag[0] != "":
				lines = describe(lines, path+"."+tag[0], field.Type, tag[1:]...)
			case field.IsExported() || field.Anonymous:
				lines = describe(lines, fmt.Sprintf("%s.%d:%s", path, i, field.Name), field.Type)
			}
		}
	default:
	}
	return append(lines, strings.Join(append([]string{path, kind}, options...), " "))
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

func read(t *testing.T, name string) []string {
	text, err := os.ReadFile(filepath.Join("testdata", name))
	if os.IsNotExist(err) {
		return nil
	}
	require.NoError(t, err)
	return strings.Split(strings.TrimSpace(strings.ReplaceAll(string(text), "\r", "")), "\n")
}

func write(t *testing.T, name string, lines, added []string) {
	t.Helper()
	if !*extend {
		require.Empty(t, added, advice)
		return
	}
	require.NoError(t, os.MkdirAll("testdata", 0o755))
	require.NoError(t, os.WriteFile(filepath.Join("testdata", name), []byte(strings.Join(lines, "\n")+"\n"), 0o644))
}
