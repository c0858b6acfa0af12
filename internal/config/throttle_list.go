package config

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// ThrottleList is a topic setting that names replicas. It is no field of Topic, as it may be long.
type ThrottleList struct{ key Key[[]listedReplica] }

type listedReplica struct{ partition, broker int32 }

var everyReplica = listedReplica{-1, -1}

func throttleList(topicName, doc string) ThrottleList {
	item := kind[listedReplica]{kmsg.ConfigTypeString, "", func(text string) (listedReplica, string, bool) {
		if text == "*" {
			return everyReplica, text, true
		}
		left, right, _ := strings.Cut(text, ":")
		partition, normalLeft, leftOK := integer(0).parse(strings.TrimSpace(left))
		broker, normalRight, rightOK := integer(0).parse(strings.TrimSpace(right))
		return listedReplica{partition, broker}, normalLeft + ":" + normalRight, leftOK && rightOK
	}}
	list := listOf(item).where("a comma-separated list of PARTITION:BROKER, or * alone", func(replicas []listedReplica) bool {
		return len(replicas) < 2 || !slices.Contains(replicas, everyReplica)
	})
	return ThrottleList{register(&setting{section: sectionTopic, topicName: topicName, doc: doc}, list)}
}

// On returns a function that reports whether the topic's overrides list the broker's replica of a
// partition.
func (l ThrottleList) On(overrides map[string]string, broker int32) func(partition int32) bool {
	value, _, _ := l.key.parse(overrides[l.key.topicName])
	listed := map[listedReplica]bool{}
	for _, replica := range value.([]listedReplica) {
		listed[replica] = true
	}
	return func(partition int32) bool { return listed[everyReplica] || listed[listedReplica{partition, broker}] }
}
