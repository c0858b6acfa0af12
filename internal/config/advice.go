package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// This file words the advice for a key that is unknown or refused.

func securityAdvice(key string) string {
	if advice := tokenValidatorAdvice(key); advice != "" {
		return advice
	}
	if strings.HasSuffix(key, jaasKey) {
		return "as in Kafka, its user_NAME options count only in " + listenerKeyPrefix + "NAME." + plainJAAS.key() +
			", so move them there, or remove them and create the users with 'ikada user set'"
	}
	bare := listenerPrefix.ReplaceAllString(key, "")
	if known := nearestBrokerKey(bare); resembles(bare, known) {
		return "remove it to run without it, unless it is a slip for " + known
	}
	return "remove it to run without it"
}

// isMisspelledKey says whether a key is within two letters of a known one. A short word always
// is of "port", and so does not count.
func isMisspelledKey(key string) bool {
	const shortest, longest = 8, 100
	return len(key) >= shortest && len(key) <= longest && levenshtein.ComputeDistance(key, nearestBrokerKey(key)) <= 2
}

// inlineSecretKey is no setting, but what one would guess for the cluster's secret itself.
const inlineSecretKey = "cluster.secret"

func brokerKeyAdvice(key string) string {
	if strings.HasPrefix(key, inlineSecretKey) || key == "secret" || key == "secret.file" {
		return "the cluster's secret goes in a file, which " + clusterSecretFile.key() + " names"
	}
	if row := byTopicName[key]; row != nil && row.names != nil {
		return fmt.Sprintf("it is a topic's setting, and the broker's default for it is %s", row.key())
	}
	return suggest(key, nearestBrokerKey(key))
}

// suggest offers the nearest known key, unless that is too far off to have been meant.
func suggest(key, known string) string {
	if !resembles(key, known) {
		return "no known one is like it"
	}
	return "the nearest known one is " + known
}

// resembles reports whether the keys differ in at most two fifths of the longer one's letters.
func resembles(key, known string) bool {
	return len(key) <= 2*len(known) && 5*levenshtein.ComputeDistance(key, known) <= 2*max(len(key), len(known))
}

func nearestBrokerKey(key string) string {
	known := slices.Concat(slices.Collect(maps.Keys(byKey)), meaninglessKeys, unsupportedKeys, javaKeys)
	return nearest(key, slices.DeleteFunc(known, func(k string) bool { return strings.Contains(k, "*") }))
}

func nearest(key string, known []string) string {
	const longest = 100 // keeps the comparison cheap whatever a client sends
	key = key[:min(len(key), longest)]
	slices.Sort(known)
	best, least := "", longest+1
	for _, candidate := range known {
		if distance := levenshtein.ComputeDistance(key, candidate); distance < least {
			best, least = candidate, distance
		}
	}
	return best
}
