package units

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func checkParser(t *testing.T, parse func(string) (int64, error), values map[string]int64, refusals map[string][]string) {
	for text, want := range values {
		got, err := parse(text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for cause, texts := range refusals {
		for _, text := range texts {
			_, err := parse(text)
			assert.ErrorContains(t, err, cause, text)
		}
	}
}

func TestParseSize(t *testing.T) {
	checkParser(t, ParseSize, map[string]int64{
		"0": 0, "010": 10, " 1 GiB ": 1 << 30, "1Gi": 1 << 30, "1.5GB": 15e8, "64 KB": 64e3, "0.125 MB": 125e3, "9223372036854775807 B": math.MaxInt64,
	}, map[string][]string{
		"1000 or of 1024":       {"1G", "512m"},
		"may mean bits":         {"1 Gb", "1gib"},
		"thousands or decimals": {"1.000", "1.500 GiB"},
		"has no fraction":       {"1.5"},
		"must be a size":        {"", "-1 GiB", "1,000", "1,5 GB", "1e9", "8 EiB", "GiB", "1 GiB 1 MiB", "1 iB", "1 BB", "1 GB/s"},
	})
}

func TestParseMillis(t *testing.T) {
	checkParser(t, ParseMillis, map[string]int64{
		"7 d": 7 * day, "7D": 7 * day, " 2 weeks ": 14 * day, "1h30min": 90 * minute, "1.5 h": 90 * minute, "0 s": 0, "1 s 5 ms": 1005,
	}, map[string][]string{
		"minutes or months":     {"6m", "6 M", "1h30m"},
		"differ in length":      {"1 y", "3 months"},
		"thousands or decimals": {"1.000 d"},
		"too long":              {"999999999999999 d"},
		"must be a duration":    {"", "7", "d", "-1 d", "1,5 h", "1 h 30", "1 h 1 d", "1 h 1 h", "1.5 ms", "1.000 ms", "7 dogs"},
	})
}

func TestWhatIsWrittenReadsBackExactly(t *testing.T) {
	for bytes, want := range map[int64]string{0: "0 B", 1 << 30: "1 GiB", 3 << 29: "1.5 GiB", 10e6: "10 MB", 1048588: "1048588 B", 1234500: "1234.5 kB"} {
		assert.Equal(t, want, FormatSize(bytes))
	}
	for millis, want := range map[int64]string{0: "0 ms", 7 * day: "7 d", 90 * minute: "1 h 30 min", day + 1: "1 d 1 ms"} {
		assert.Equal(t, want, FormatMillis(millis))
	}
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.Int64Min(0).Draw(t, "value")
		bytes, err := ParseSize(FormatSize(value))
		require.NoError(t, err)
		millis, err := ParseMillis(FormatMillis(value))
		require.NoError(t, err)
		require.Equal(t, []int64{value, value}, []int64{bytes, millis})
	})
}
