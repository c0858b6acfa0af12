package settings

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestLossesOfADefault(t *testing.T) {
	cluster := Resource{source: kmsg.ConfigSourceDynamicDefaultBrokerConfig}
	inForce := InForce{
		"log.cleanup.policy":              {Value: new("delete")},
		"log.cleaner.delete.retention.ms": {Value: new("86400000")},
		"log.retention.ms": {Value: new("864000000"), ConfigSynonyms: []kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{
			{Name: "log.retention.ms", Value: new("864000000"), Source: cluster.source},
			{Name: "log.retention.hours", Value: new("168"), Source: kmsg.ConfigSourceStaticBrokerConfig},
		}},
	}
	for edit, want := range map[string]string{
		"log.retention.ms":                   "older than 7 d",
		"log.retention.ms=2h":                "older than 2 h",
		"log.retention.minutes=90":           "older than 1 h 30 min",
		"log.retention.hours=241":            "^$",
		"log.retention.ms=forever":           "^$",
		"log.retention.ms=soon":              "^$",
		"log.segment.bytes=1048576":          "^$",
		"log.retention.bytes=1GiB":           "larger than 1 GiB",
		"log.cleanup.policy=compact":         "all but the last record",
		"log.cleaner.delete.retention.ms=1h": "tombstones after 1 h",
	} {
		name, value, isSet := strings.Cut(edit, "=")
		edits := []Edit{{Name: name}}
		if isSet {
			edits[0].Value = &value
		}
		assert.Regexp(t, want, strings.Join(cluster.DefaultLosses(inForce, edits), " "), edit)
	}
}
