package config

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	selectorPackage   = "org.apache.kafka.common.replica."
	rackAwareSelector = selectorPackage + "RackAwareReplicaSelector"
)

// replicaSelector is true for Kafka's selector that goes by the consumer's rack, and false for the leader's,
// which Kafka also takes for an empty value. Ikada cannot load any other class.
var replicaSelector = kind[bool]{
	kmsg.ConfigTypeString, "RackAwareReplicaSelector or LeaderSelector, with or without its package, or nothing",
	func(text string) (byRack bool, normal string, ok bool) {
		class := strings.TrimPrefix(text, selectorPackage)
		byRack = selectorPackage+class == rackAwareSelector
		return byRack, text, byRack || text == "" || class == "LeaderSelector" || class == "LeaderReplicaSelector"
	},
}
