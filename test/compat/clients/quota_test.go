//go:build compat

package clients_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/test/compat/drivers"
	"github.com/ikada-io/ikada/test/compat/internal/testbed"
)

func TestQuotasSlowEveryClientAndFailNone(t *testing.T) {
	// No two records fit in one batch. The third waits for two, less the second's worth that passes at once.
	const rate, atLeast = 400_000, 1900 * time.Millisecond
	records := slices.Repeat([]drivers.Record{{Key: new("large"), Value: new(strings.Repeat("x", 600_000))}}, 3)
	for _, library := range libraries {
		t.Run(library.name, func(t *testing.T) {
			t.Parallel()
			bed := testbed.Start(t, map[string]string{"quota.window.num": "2"})
			c := client{bed: bed, driver: library.start(t), protocol: drivers.ClassicProtocol}
			altered, err := bed.Admin.AlterClientQuotas(t.Context(), []kadm.AlterClientQuotaEntry{{
				Entity: kadm.ClientQuotaEntity{{Type: "user"}},
				Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: rate}, {Key: "consumer_byte_rate", Value: rate}},
			}})
			require.NoError(t, err)
			require.NoError(t, altered[0].Err)
			job := c.job(bed.Topic(t, 1, nil)) // whose leader then knows of the quota too

			began := time.Now()
			c.produce(t, job, records)
			require.GreaterOrEqual(t, time.Since(began), atLeast)

			began = time.Now()
			reader := c.consume(t, job)
			reader.until(t, func(c *assert.CollectT) { assert.Equal(c, len(records), len(reader.received()), "records received") })
			require.GreaterOrEqual(t, time.Since(began), atLeast)
			require.Equal(t, records, contents(byPartition(reader.received())))
		})
	}
}
