package config

import (
	"maps"
	"slices"
)

// Given returns the text that the strongest source gives for each key, with placeholders resolved. An image's defaults
// are left out, and each name of a setting is a key of its own. Nothing is validated, so a launcher can see what the
// user asks for even if Load would refuse it. The result holds passwords.
func (from Sources) Given() (map[string]string, error) {
	layers, err := from.layers()
	if err != nil {
		return nil, err
	}
	if err := resolvePlaceholders(layers, from.Environment, isReadByBroker); err != nil {
		return nil, err
	}
	given := map[string]string{}
	for _, l := range slices.Backward(layers[:fromImage]) {
		maps.Copy(given, l.values)
	}
	return given, nil
}
