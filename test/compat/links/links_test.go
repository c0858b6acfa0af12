//go:build compat

// Package links_test has Ikada mirror real releases of Kafka. Each test has an Ikada cluster of its own, and drives it with
// the ikada command. The tests of one release share its broker, and keep apart by a prefix on their names.
package links_test

import (
	"testing"

	"github.com/ikada-io/ikada/test/internal/harness"
)

func TestLinksFromKafka(t *testing.T) {
	for _, version := range []string{harness.KafkaVersion, harness.Kafka3, harness.Kafka2} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			kafka := startSource(t, version)
			run := func(name string, test func(*pair)) {
				t.Run(name, func(t *testing.T) { test(newPair(t, kafka, name)) })
			}
			if version == harness.KafkaVersion { // Its link takes every topic, so it goes first.
				t.Run("guide", func(t *testing.T) { followTheGuide(t, kafka) })
			}
			run("codecs", copiesEveryCodec)
			run("transactions", copiesTransactions)
			run("start", followsTheLogStart)
			run("compaction", keepsGaps)
			run("settings", copiesSettingsAndGrowth)
			run("groups", copiesOffsets)
			run("security", copiesACLsAndQuotas)
			run("report", reportsWhatIsLeftOut)
			run("recreated", haltsForARecreatedTopic)
			run("throttled", copiesUnderAQuota)
			run("outage", outlastsAKill)
		})
	}
}
