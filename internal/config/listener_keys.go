package config

import (
	"fmt"
	"slices"
	"strings"
)

const listenerKeyPrefix = "listener.name."

// spells reports whether part of a key names the listener. In a key from an environment variable, each
// _ has become a dot.
func spells(inKey, listener string) bool {
	return strings.EqualFold(strings.ReplaceAll(inKey, "_", "."), strings.ReplaceAll(listener, "_", "."))
}

// forListener returns the settings with a listener's own listener.name.NAME.* values applied.
// ownLayers is the number of layers that those values add.
func (s *Settings) forListener(listener string) (view *Settings, ownLayers int) {
	view = new(Settings)
	for _, l := range s.layers {
		own := staticLayer("for listener " + listener + ", " + l.origin)
		for key, value := range l.values {
			if row, inKey := findRow(key); inKey != "" && spells(inKey, listener) {
				own.values[row.key()] = value
			}
		}
		view.layers = append(view.layers, own)
	}
	view.layers = append(view.layers, s.layers...)
	view.evaluate()
	return view, len(s.layers)
}

// checkListenerKeys catches a mistyped name, which would leave the listener without that protection.
func (s *Settings) checkListenerKeys() error {
	names := slices.Clone(controllerListenerNames.Get(s))
	for _, l := range s.node.Listeners {
		names = append(names, l.Name)
	}
	for o := range s.occurrences(listeners.setting) {
		for _, l := range o.value.([]namedAddress) {
			names = append(names, l.name)
		}
	}
	for _, l := range s.layers {
		for _, key := range l.keys() {
			row, inKey := findRow(key)
			isNamed := func(name string) bool { return spells(inKey, name) || spells(withoutTokenScope(row, inKey), name) }
			if inKey != "" && !slices.ContainsFunc(names, isNamed) {
				return fmt.Errorf("%s (%s) is for a listener that is not in %s", quote(key), l.origin, s.cite(listeners.setting))
			}
		}
	}
	return nil
}
