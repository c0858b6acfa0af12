package producers

import (
	"fmt"
	"testing"

	"github.com/ikada-io/ikada/internal/batch"
)

// BenchmarkReplay takes in transactions none of which is known to be committed, as recovery and
// truncation do. The time for each must not grow with their number.
func BenchmarkReplay(b *testing.B) {
	data, marker := batch.Build([]batch.Record{{}}), batch.Marker{ProducerID: 1, Commit: true}.Batch()
	data.SetTransaction(1, 0, -1)
	for _, count := range []int64{1000, 100_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				var table StateManager
				for i := range count {
					data.AssignOffsets(2*i, 0)
					marker.AssignOffsets(2*i+1, 0)
					table.Update(data, 0)
					table.Update(marker, 0)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(count*int64(b.N)), "ns/transaction")
		})
	}
}
