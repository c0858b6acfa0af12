package links

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

func TestAnUnknownLagIsNeverANumber(t *testing.T) {
	for lag, want := range map[admin.Lag]Lag{
		{}: {Records: new(int64(0)), Bytes: new(int64(0)), Seconds: new(0.0)},
		{Records: 12, Bytes: 2048, Seconds: 1.26}:          {Records: new(int64(12)), Bytes: new(int64(2048)), Seconds: new(1.26), LastRecords: 12, LastBytes: 2048},
		{Records: 5, Seconds: 1}:                           {Records: new(int64(5)), Seconds: new(1.0), LastRecords: 5},
		{Unknown: 1, Silent: 1, Seconds: 0.2}:              {Unknown: 1},
		{Unknown: 1, Seconds: 90}:                          {Unknown: 1, Seconds: new(90.0)},
		{Unknown: 1, Records: 5, Bytes: 50, Seconds: 3600}: {Unknown: 1, Seconds: new(3600.0), LastRecords: 5, LastBytes: 50},
	} {
		assert.Equal(t, &want, lagOf(admin.LinkActive, lag), "%+v", lag)
	}
	assert.Nil(t, lagOf(admin.MirrorPromoted, admin.Lag{}))
}

func TestALinksSentencesAreBounded(t *testing.T) {
	details := DetailsOf(admin.Link{Problems: slices.Repeat([]string{strings.Repeat("é", 30_000)}, 3), LeftOut: []string{"short"}})
	assert.Equal(t, slices.Repeat([]string{strings.Repeat("é", operations.MaxSentenceLength) + "…"}, 3), details.Problems)
	assert.Equal(t, []string{"short"}, details.LeftOut)
}

func TestASilentLeaderLeavesAFailoversLossUnbounded(t *testing.T) {
	link := admin.Link{Mirrors: []admin.MirrorTopic{
		{Topic: "behind", State: admin.MirrorCopying, Lag: admin.Lag{Records: 3, Seconds: 2}},
		{Topic: "complete", State: admin.MirrorCopying},
		{Topic: "promoted", State: admin.MirrorPromoted},
		{Topic: "silent", State: admin.MirrorWaiting, Lag: admin.Lag{Records: 3, Seconds: 2, Unknown: 1, Silent: 1}},
	}}
	all := previewOf(link, func(string) bool { return true })
	assert.Len(t, all.Mirrors, 3)
	assert.Equal(t, Lag{Unknown: 1, LastRecords: 6}, all.Lag)
	assert.Equal(t, []string{
		"topic behind was last known to be complete 2s ago, and lacks at least 3 record(s)",
		"topic silent is behind by an unknown time, and lacks at least 3 record(s)",
	}, all.losses())
	assert.Equal(t, new(2.0), previewOf(link, among([]string{"behind", "complete"})).Lag.Seconds)
}

func TestCredentialsThatWouldHaveNoEffectAreRefused(t *testing.T) {
	const pem = "-----BEGIN hunter2"
	for credentials, want := range map[Credentials]string{
		{User: "link", Password: "hunter2"}:           "needs a mechanism",
		{Mechanism: "PLAIN", User: "link"}:            "needs a mechanism",
		{Authorities: pem}:                            "TLS, which is off",
		{AnyHost: true}:                               "TLS, which is off",
		{TLS: true, Key: pem}:                         "needed together",
		{TLS: true, KeyPassword: "hunter2"}:           "needed together",
		{TLS: true, Authorities: "hunter2.pem"}:       "and not its name",
		{TLS: true, Certificate: pem, Key: "hunter2"}: "the key must be given as PEM",
	} {
		_, err := credentials.Checked()
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
