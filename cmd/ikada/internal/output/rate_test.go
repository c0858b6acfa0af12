package output

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRate(t *testing.T) {
	for text, want := range map[string]Rate{
		"1000": 1000, "010": 10, "50MB": 50e6, "50M": 50e6, "64kB": 64e3, "1.5 GiB/s": 3 << 29, "0.125MB": 125e3, "1000.125KB": 1000125, "None": 0, "0": 0,
	} {
		got := Rate(-1)
		assert.NoError(t, got.Set(text), text)
		assert.Equal(t, want, got, text)
	}
	for cause, texts := range map[string][]string{
		"may mean bits":            {"100Mb/s", "100mb", "100Mbps", "1Gbit", "8Kib", "800b"},
		"thousands or decimals":    {"10.000", "1.500MB", "100.000 KB/s"},
		"has no fraction":          {"0.5", "1.5", "10.0000", "1.5B"},
		"must be bytes per second": {"", "-1", "+1", "fast", "1,5MB", "10,000", "1.000.000", "10 000", "1_000", "1e6", "0x10", "0MB", "10EiB", "1MB/min"},
	} {
		for _, text := range texts {
			assert.ErrorContains(t, new(Rate).Set(text), cause, text)
		}
	}
}
