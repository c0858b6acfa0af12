package cluster

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ikada-io/ikada/internal/admin"
)

func TestAMissingSampleIsNeverAFallInTraffic(t *testing.T) {
	at := func(ends ...int64) (history []admin.Sample) {
		for _, end := range ends {
			history = append(history, admin.Sample{End: end, BytesIn: 50})
		}
		return history
	}
	for name, c := range map[string]struct {
		other []admin.Sample
		want  []string
	}{
		"it has them all":            {at(5, 10, 15), []string{"5: 20", "10: 20", "15: 20"}},
		"it has restarted":           {at(15), []string{"15: 20"}},
		"it has only just restarted": {nil, nil},
		"its latest is yet to come":  {at(5, 10), []string{"5: 20", "10: 20"}},
		"it was frozen":              {at(5, 15), []string{"5: 20", "10: unknown", "15: 20"}},
	} {
		var got []string
		for _, sample := range addUp([][]admin.Sample{at(5, 10, 15), c.other}) {
			rate := "unknown"
			if sample.BytesIn != nil {
				rate = fmt.Sprint(*sample.BytesIn)
			}
			got = append(got, fmt.Sprint(sample.End.Unix(), ": ", rate))
		}
		assert.Equal(t, c.want, got, name)
	}
	assert.Len(t, addUp([][]admin.Sample{at(5, 5_000_000)}), admin.SamplesKept, "a clock that has jumped")
}
