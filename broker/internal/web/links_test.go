package web

import (
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/broker/internal/link"
	"github.com/ikada-io/ikada/internal/admin"
)

func TestALinksUnknownLagIsNeverShownAsANumberAlone(t *testing.T) {
	for lag, want := range map[admin.Lag]lagText{
		{}: {"0", "0 B", "0s"},
		{Records: 1200, Bytes: 2048, Seconds: 1.26}:        {"1,200", "2.0 KiB", "1.3s"},
		{Records: 5, Seconds: 1}:                           {"5", "unknown", "1s"},
		{Unknown: 1}:                                       {"unknown", "unknown", "unknown"},
		{Unknown: 1, Seconds: 90}:                          {"unknown", "unknown", "1m30s"},
		{Unknown: 1, Records: 5, Bytes: 50, Seconds: 3600}: {"unknown, last 5", "unknown, last 50 B", "1h0m0s"},
	} {
		assert.Equal(t, want, describeLag(admin.LinkActive, lag), "%+v", lag)
	}
	assert.Equal(t, lagText{"none", "none", "none"}, describeLag(admin.MirrorPromoted, admin.Lag{}))
}

func TestALinksSentencesAreBounded(t *testing.T) {
	shown := firstSentences(slices.Repeat([]string{strings.Repeat("é", 30_000)}, 1000))
	assert.Len(t, shown, rowsPerPage+1)
	assert.Equal(t, strings.Repeat("é", maxSentenceLength)+"…", shown[0])
	assert.Contains(t, shown[rowsPerPage], "and more")
	assert.Equal(t, []string{"short"}, firstSentences([]string{"short"}))
}

func TestALinksUnknownLagHasNoSeries(t *testing.T) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(func(out series) {
		out.addLinkLag(link.Share{Link: "move", Lag: map[string]admin.Lag{
			"known": {Records: 5, Bytes: 50, Seconds: 1.5}, "new": {Records: 7, Seconds: 2}, "silent": {Records: 9, Bytes: 90, Unknown: 2, Seconds: 60},
		}})
	}))
	families, err := registry.Gather()
	require.NoError(t, err)
	got := map[string]float64{}
	for _, family := range families {
		for _, sample := range family.GetMetric() {
			labels := sample.GetLabel()
			got[strings.TrimPrefix(family.GetName(), "ikada_link_lag_")+" "+labels[len(labels)-1].GetValue()] = sample.GetGauge().GetValue()
		}
	}
	assert.Equal(t, map[string]float64{
		"records known": 5, "bytes known": 50, "seconds known": 1.5, "records new": 7, "seconds new": 2, "seconds silent": 60, "unknown_partitions move": 2,
	}, got)
}
