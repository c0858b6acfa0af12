package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	clustersecret "github.com/ikada-io/ikada/internal/secret"
)

// Sources are where settings come from.
type Sources struct {
	File        string            // a properties file, or empty
	Environment []string          // as from os.Environ; IKADA_LOG_DIRS and KAFKA_LOG_DIRS set log.dirs
	Overrides   map[string]string // flags
}

// The static layers, strongest first. Each index is the layer's depth in what Load returns.
const (
	fromFlags = iota
	fromIkadaVariables
	fromKafkaVariables
	fromFile
	fromImage
	staticLayers
)

// layers returns the sources strongest first.
func (from Sources) layers() ([]layer, error) {
	layers := make([]layer, staticLayers)
	layers[fromFlags] = staticLayer("on the command line")
	for _, key := range slices.Sorted(maps.Keys(from.Overrides)) {
		layers[fromFlags].set(key, from.Overrides[key])
	}
	layers[fromIkadaVariables], layers[fromImage] = ikadaLayers(from.Environment)
	var err error
	if layers[fromKafkaVariables], err = kafkaLayer(from.Environment); err != nil {
		return nil, err
	}
	if layers[fromFile] = staticLayer(""); from.File == "" {
		return layers, nil
	}
	if layers[fromFile], err = fileLayer(from.File); err == nil {
		err = layers[fromFile].checkIsBrokerFile()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the settings in %s: %w", clustersecret.ShowPath(from.File), err)
	}
	return layers, nil
}

func staticLayer(origin string) layer {
	return layer{source: kmsg.ConfigSourceStaticBrokerConfig, origin: origin, values: map[string]string{}, places: map[string]string{}}
}

func normalKey(key string) string { return strings.ToLower(strings.TrimSpace(key)) }

func (l layer) set(key, value string) { l.values[normalKey(key)] = strings.TrimSpace(value) }

// setAt also records the variable or the line that gives the key.
func (l layer) setAt(place, key, value string) {
	l.set(key, value)
	l.places[normalKey(key)] = place
}

// setVariable keeps an empty variable from replacing another spelling of it, such as the one with CFG_.
func (l layer) setVariable(variable, key, value string) {
	if strings.TrimSpace(value) != "" || l.values[normalKey(key)] == "" || l.places[normalKey(key)] == variable {
		l.setAt(variable, key, value)
	}
}

func (l layer) keys() []string { return slices.Sorted(maps.Keys(l.values)) }
