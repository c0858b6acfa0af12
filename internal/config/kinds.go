package config

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/homedir"
)

// kind is a type of value: how it is parsed, and how that is explained when it fails.
type kind[T any] struct {
	wireType kmsg.ConfigType
	allowed  string
	parse    func(text string) (value T, normal string, ok bool)
}

func whole[T int32 | int64](wireType kmsg.ConfigType, lowest, highest T) kind[T] {
	allowed := fmt.Sprintf("a whole number from %d to %d", lowest, highest)
	if int64(highest) == math.MaxInt64 {
		allowed = fmt.Sprintf("a whole number, %d or more", lowest)
	}
	return kind[T]{wireType, allowed, func(text string) (T, string, bool) {
		n, err := strconv.ParseInt(text, 10, 64)
		return T(n), strconv.FormatInt(n, 10), err == nil && n >= int64(lowest) && n <= int64(highest)
	}}
}

func integer(lowest int32) kind[int32] { return whole(kmsg.ConfigTypeInt, lowest, math.MaxInt32) }

func long(lowest int64) kind[int64] { return whole(kmsg.ConfigTypeLong, lowest, math.MaxInt64) }

// size is a byte count that Kafka keeps in 32 bits.
func size(lowest int64) kind[int64] { return whole(kmsg.ConfigTypeInt, lowest, math.MaxInt32) }

// forever stands for any longer duration, and leaves room to add it to a time without overflow.
const forever = 100 * 365 * 24 * time.Hour

// duration counts units; a negative count, where count allows one, means forever.
func duration(count kind[int64], unit time.Duration) kind[time.Duration] {
	return convert(count, func(n int64) time.Duration {
		if n < 0 || n > int64(forever/unit) {
			return forever
		}
		return time.Duration(n) * unit
	})
}

func millis(lowest int64) kind[time.Duration] { return duration(size(lowest), time.Millisecond) }

func longMillis(lowest int64) kind[time.Duration] { return duration(long(lowest), time.Millisecond) }

func convert[From, To any](k kind[From], to func(From) To) kind[To] {
	return kind[To]{k.wireType, k.allowed, func(text string) (To, string, bool) {
		value, normal, ok := k.parse(text)
		return to(value), normal, ok
	}}
}

// describedAs gives k the type that Kafka reports for a setting.
func describedAs[T any](wireType kmsg.ConfigType, k kind[T]) kind[T] {
	k.wireType = wireType
	return k
}

// where narrows k to the values that pass.
func (k kind[T]) where(allowed string, passes func(T) bool) kind[T] {
	return kind[T]{k.wireType, allowed, func(text string) (T, string, bool) {
		value, normal, ok := k.parse(text)
		return value, normal, ok && passes(value)
	}}
}

// NaN fails every comparison, so any range given to where refuses it.
var number = kind[float64]{kmsg.ConfigTypeDouble, "a number", func(text string) (float64, string, bool) {
	if last := len(text) - 1; last > 0 && strings.ContainsAny(text[last:], "dDfF") { // Java's suffixes for the type
		text = text[:last]
	}
	n, err := strconv.ParseFloat(text, 64)
	return n, formatAsJava(n), err == nil && !math.IsInf(n, 0)
}}

// formatAsJava spells a number as Kafka describes it: 1.0, 0.25 or 1.0E-4.
func formatAsJava(n float64) string {
	format := byte('f')
	if size := math.Abs(n); size != 0 && (size < 1e-3 || size >= 1e7) {
		format = 'E'
	}
	digits, exponent, scientific := strings.Cut(strconv.FormatFloat(n, format, -1, 64), "E")
	if !strings.Contains(digits, ".") {
		digits += ".0"
	}
	if power, _ := strconv.Atoi(exponent); scientific {
		digits += "E" + strconv.Itoa(power)
	}
	return digits
}

var boolean = kind[bool]{kmsg.ConfigTypeBoolean, "true or false", func(text string) (bool, string, bool) {
	text = strings.ToLower(text)
	return text == "true", text, text == "true" || text == "false"
}}

var anyText = kind[string]{kmsg.ConfigTypeString, "any text", func(text string) (string, string, bool) {
	return text, text, true
}}

const withoutQuotes = ", without quotes"

// pathOf takes the path of a file or a directory, and expands a ~ at its start. A properties
// file has no quoting, so quotes would become part of the name.
func pathOf(what string) kind[string] {
	return kind[string]{kmsg.ConfigTypeString, what + withoutQuotes, func(text string) (string, string, bool) {
		path, err := homedir.Expand(text)
		return path, path, err == nil && path != "" && !strings.ContainsAny(path[:1], `"'`)
	}}
}

var directory, fileName = pathOf("a directory"), pathOf("a file")

func oneOf(choices ...string) kind[string] {
	return kind[string]{kmsg.ConfigTypeString, sentence(choices, "or"), func(text string) (string, string, bool) {
		i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, text) })
		if i < 0 {
			return "", "", false
		}
		return choices[i], choices[i], true
	}}
}

// listOf takes items between commas. Blank items and repeats are dropped.
func listOf[T any](item kind[T]) kind[[]T] {
	return kind[[]T]{kmsg.ConfigTypeList, "a comma-separated list, each item " + item.allowed, func(text string) ([]T, string, bool) {
		var values []T
		var normals []string
		seen := map[string]bool{}
		for part := range strings.SplitSeq(text, ",") {
			if part = strings.TrimSpace(part); part == "" {
				continue
			}
			value, normal, ok := item.parse(part)
			if !ok {
				return nil, "", false
			}
			if !seen[normal] {
				seen[normal] = true
				values, normals = append(values, value), append(normals, normal)
			}
		}
		return values, strings.Join(normals, ","), true
	}}
}

// someOf is a list that may not be empty.
func someOf[T any](item kind[T]) kind[[]T] {
	list := listOf(item)
	return list.where(list.allowed, func(values []T) bool { return len(values) > 0 })
}

// sentence joins words as "a, b or c".
func sentence(words []string, conjunction string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
}

// orNone also takes empty text, as the zero value.
func orNone[T any](k kind[T]) kind[T] {
	return kind[T]{k.wireType, k.allowed, func(text string) (none T, normal string, ok bool) {
		if text == "" {
			return none, "", true
		}
		return k.parse(text)
	}}
}

// orNoLimit is a number that is at least lowest, or -1.
func orNoLimit(lowest int64) kind[int64] {
	return long(-1).where(fmt.Sprintf("%d or more, or -1 for no limit", lowest), func(n int64) bool { return n == -1 || n >= lowest })
}
