package config

import (
	"errors"
	"fmt"
	"strings"
)

// checkEmptyVariables refuses an empty variable that would hide a weaker source's value. Compose
// and shells pass an unset variable on as an empty one, and for many settings empty means off.
func (s *Settings) checkEmptyVariables() error {
	var errs []error
	for _, depth := range []int{fromIkadaVariables, fromKafkaVariables} {
		l := s.layers[depth]
		for _, key := range l.keys() {
			if !meansNone(key, l.values[key]) || s.isDecidedAbove(depth, key) {
				continue
			}
			if hidden, source, found := s.valueBelow(depth, key); found {
				errs = append(errs, fmt.Errorf("%s is empty, and would turn off %s from %s; unset the variable or give it a value, "+
					"or else remove that setting", l.sourceOf(key), hidden, source))
			}
		}
	}
	return errors.Join(errs...)
}

// meansNone says whether text is valid for a key that matters, and gives it no value. A list of nothing but separators counts.
func meansNone(key, text string) bool {
	row, _ := findRow(key)
	if row == nil {
		return text == "" && (key == zookeeperConnect || isProviderKey(key))
	}
	_, normal, ok := row.parse(text)
	return ok && (text == "" || normal == "" && strings.Trim(text, ",; ") == "")
}

// isDecidedAbove says whether a source that is stronger than the one at depth gives the key.
func (s *Settings) isDecidedAbove(depth int, key string) bool {
	for above, l := range s.layers[:depth] {
		for other, text := range l.values {
			if takesPlaceOf(other, key) && takesPlaceOf(key, other) && (above == fromFlags || !meansNone(other, text)) {
				return true
			}
		}
	}
	return false
}

// valueBelow finds the key and the source of a value that key hides from the layer at depth.
// An image's defaults count only if they concern security, since a user cannot remove them.
func (s *Settings) valueBelow(depth int, key string) (hidden, source string, found bool) {
	row, listener := findRow(key)
	end := fromImage
	if row != nil && (row.section == sectionSecurity || row.section == sectionListener) {
		end = staticLayers
	}
	start := depth + 1
	if listener != "" { // A listener's own key hides the common one in every source.
		start = 0
	}
	for _, l := range s.layers[start:end] {
		for _, other := range l.keys() {
			if takesPlaceOf(key, other) && l.values[other] != "" && !meansNone(other, l.values[other]) {
				return other, l.sourceOf(other), true
			}
		}
	}
	return "", "", false
}

// takesPlaceOf says whether two keys spell the same setting, or the first is a listener's own key for the second.
func takesPlaceOf(key, other string) bool {
	row, listener := findRow(key)
	otherRow, otherListener := findRow(other)
	return key == other || row != nil && row == otherRow && (otherListener == "" || spells(otherListener, listener))
}
