package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"
)

// overridesIn takes KEY=VALUE pairs with spaces between them.
func overridesIn(text string) map[string]string {
	overrides := map[string]string{}
	for pair := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(pair, "=")
		overrides[key] = value
	}
	return overrides
}

func TestEveryGroupOverrideReachesItsField(t *testing.T) {
	const ms = time.Millisecond
	s := mustLoad(t, Sources{})
	defaults := *s.Group(nil)
	overrides, err := s.CheckGroup(overridesIn(`
		consumer.session.timeout.ms=45001 consumer.heartbeat.interval.ms=5001 consumer.assignment.interval.ms=1
		share.session.timeout.ms=45002 share.heartbeat.interval.ms=5002 share.assignment.interval.ms=2
		streams.session.timeout.ms=45003 streams.heartbeat.interval.ms=5003 streams.assignment.interval.ms=3
		share.record.lock.duration.ms=15000 share.delivery.count.limit=10 share.partition.max.record.locks=100
		share.auto.offset.reset=by_duration:PT1H share.isolation.level=READ_COMMITTED share.renew.acknowledge.enable=false
		errors.deadletterqueue.topic.name=dlq.a errors.deadletterqueue.copy.record.enable=true
		streams.num.standby.replicas=1 streams.initial.rebalance.delay.ms=4 streams.task.offset.interval.ms=15000
		streams.acceptable.recovery.lag=5 streams.num.warmup.replicas=6 streams.rack.aware.assignment.tags=zone`))
	require.NoError(t, err)
	assert.Equal(t, &Group{
		Membership{45001 * ms, 5001 * ms, ms},
		ShareGroup{Membership{45002 * ms, 5002 * ms, 2 * ms}, 15 * time.Second, 10, 100, OffsetReset{ResetByDuration, time.Hour}, true, false, "dlq.a", true},
		StreamsGroup{Membership{45003 * ms, 5003 * ms, 3 * ms}, 1, 4 * ms, 15 * time.Second, 5, []string{"zone"}},
	}, s.Group(overrides))
	assert.Equal(t, defaults, *s.Group(nil))
	assert.Zero(t, testing.AllocsPerRun(10, func() { s.Group(nil) }))
}

func TestABrokerSetsTheTimingOfGroups(t *testing.T) {
	s := loadLines(t, "group.streams.session.timeout.ms=900 group.streams.heartbeat.interval.ms=300 group.share.min.record.lock.duration.ms=1000")
	assert.Empty(t, s.Notices())
	assert.Equal(t, Membership{SessionTimeout: 900 * time.Millisecond, HeartbeatInterval: 300 * time.Millisecond}, s.Group(nil).Streams.Membership)
	overrides, err := s.CheckGroup(overridesIn("share.record.lock.duration.ms=1000"))
	require.NoError(t, err)
	assert.Equal(t, time.Second, s.Group(overrides).Share.RecordLockDuration)
}

func TestRefusedGroupOverrides(t *testing.T) {
	s := loadLines(t, "group.share.min.session.timeout.ms=1000")
	for want, overrides := range map[string]string{
		`the nearest known one is share.isolation.level`:                             "share.isolation.levle=1",
		`a group overrides it with share.session.timeout.ms`:                         "group.share.session.timeout.ms=50000",
		`from 15000 (group.share.min.record.lock.duration.ms) to 60000 (group.share`: "share.record.lock.duration.ms=45s",
		`from 0 to 2 (group.streams.max.standby.replicas)`:                           "streams.num.standby.replicas=-1",
		`from 2 (group.share.min.delivery.count.limit) to 10 (group.share.max`:       "share.delivery.count.limit=1",
		`with group.share.max.delivery.count.limit=10`:                               "share.delivery.count.limit=11",
		`with group.consumer.min.session.timeout.ms=45000`:                           "consumer.session.timeout.ms=44999",
		`share.heartbeat.interval.ms=5000 must be below share.session.timeout.ms=50`: "share.session.timeout.ms=5000",
		`Ikada has one task assignor`:                                                "streams.assignor.name=other",
		`has 1025 bytes, and the limit is 1024`:                                      "streams.rack.aware.assignment.tags=" + strings.Repeat("t", 1025),
	} {
		_, err := s.CheckGroup(overridesIn(overrides))
		assert.ErrorIs(t, err, kerr.InvalidConfig)
		assert.ErrorContains(t, err, want)
	}
	_, err := Load(Sources{Overrides: overridesIn("group.share.min.record.lock.duration.ms=60001")})
	assert.ErrorContains(t, err, "must not be above group.share.max.record.lock.duration.ms")
}

func TestAGroupOverrideBeyondNarrowedBoundsCountsAsTheBound(t *testing.T) {
	s := loadLines(t, "group.share.max.delivery.count.limit=6 group.consumer.min.session.timeout.ms=50000 group.share.session.timeout.ms=6000")
	overrides := overridesIn("share.delivery.count.limit=9 consumer.session.timeout.ms=46000")
	assert.EqualValues(t, 6, s.Group(overrides).Share.DeliveryCountLimit)
	assert.Equal(t, 50*time.Second, s.Group(overrides).Consumer.SessionTimeout)
	assert.Equal(t, 6*time.Second, s.Group(overrides).Share.SessionTimeout, "the broker's own default has no bounds")

	entry := entryNamed(s.DescribeGroup(overrides), "share.delivery.count.limit")
	assert.Equal(t, "6", entry.Value)
	assert.Equal(t, []Synonym{
		{"share.delivery.count.limit", "9", kmsg.ConfigSourceGroupConfig}, {"group.share.delivery.count.limit", "5", kmsg.ConfigSourceDefaultConfig},
	}, entry.Synonyms)
}

func TestDescribedGroupSettingsAreAcceptedAndChangeNothing(t *testing.T) {
	s, described := mustLoad(t, Sources{}), map[string]string{}
	for _, entry := range s.DescribeGroup(nil) {
		require.False(t, entry.Null, entry.Name)
		described[entry.Name] = entry.Value
	}
	normalised, err := s.CheckGroup(described)
	require.NoError(t, err)
	assert.Equal(t, described, normalised)
	assert.Equal(t, s.Group(nil), s.Group(normalised))
}

func TestISODurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"P2D": 48 * time.Hour, "pt1h-30m": 30 * time.Minute, "PT0,25S": 250 * time.Millisecond, "-PT-1.S": time.Second, "PT0S": 0, "P99999999999999D": forever,
	} {
		got, ok := parseISODuration(text)
		assert.True(t, ok, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "P", "PT", "P1DT", "P1M", "P1W", "1H", "PT-1S", "-P1D", "PT1.5H", "PT1S1M"} {
		_, ok := parseISODuration(text)
		assert.False(t, ok, text)
	}
	rapid.Check(t, func(t *rapid.T) {
		ms := rapid.Int64Range(0, forever.Milliseconds()).Draw(t, "ms")
		got, _ := parseISODuration(fmt.Sprintf("P%dDT%dH%dM%d.%03dS", ms/hourMs/24, ms/hourMs%24, ms/minuteMs%60, ms/1000%60, ms%1000))
		require.Equal(t, ms, got.Milliseconds())
	})
}
