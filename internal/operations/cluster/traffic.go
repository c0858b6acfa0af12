package cluster

import (
	"context"
	"math"
	"time"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// Traffic is what clients have written and read in the last quarter of an hour.
type Traffic struct {
	Samples []Sample `json:"samples" doc:"One for every five seconds, the oldest first."`
	Lacks   []int32  `json:"lacks" doc:"The brokers that are in no sample, because they are down or do not answer."`
}

// Sample has the rates of one interval.
type Sample struct {
	End       time.Time `json:"end"`
	BytesIn   *float64  `json:"bytes_in_per_second" doc:"Null, like the other rates, if a broker that answers has no sample for this time."`
	RecordsIn *float64  `json:"records_in_per_second"`
	BytesOut  *float64  `json:"bytes_out_per_second"`
}

// TotalTraffic adds up the traffic of all brokers.
func TotalTraffic(ctx context.Context, c *operations.Cluster) (Traffic, error) {
	s, err := c.Ikada.QuickStatus(ctx)
	if err != nil {
		return Traffic{}, err
	}
	return trafficOf(ctx, c, s.Brokers), nil
}

// BrokerTraffic returns the traffic of one broker.
func BrokerTraffic(ctx context.Context, c *operations.Cluster, id int32) (Traffic, error) {
	_, b, err := lookUp(ctx, c, id)
	if err != nil {
		return Traffic{}, err
	}
	return trafficOf(ctx, c, []admin.Broker{b}), nil
}

func trafficOf(ctx context.Context, c *operations.Cluster, brokers []admin.Broker) (traffic Traffic) {
	ctx, cancel := context.WithTimeout(ctx, AnswerTimeout)
	defer cancel()
	ask := func(b admin.Broker) *[]admin.Sample {
		if b.State != operations.Fenced {
			if history, err := c.Ikada.At(b.ID).Traffic(ctx); err == nil {
				return &history
			}
		}
		return nil
	}
	var histories [][]admin.Sample
	for i, history := range operations.SideBySide(brokers, ask) {
		if history == nil {
			traffic.Lacks = append(traffic.Lacks, brokers[i].ID)
		} else {
			histories = append(histories, *history)
		}
	}
	traffic.Samples = addUp(histories)
	return traffic
}

// addUp covers the time in which every history has begun and none has ended, so that a broker that has
// restarted, or has yet to take its latest sample, does not look like a fall in traffic.
func addUp(histories [][]admin.Sample) (samples []Sample) {
	const interval = int64(admin.SampleInterval / time.Second)
	type sum struct {
		admin.Sample
		parts int
	}
	sums := map[int64]sum{}
	first, last := int64(math.MinInt64), int64(math.MaxInt64)
	for _, history := range histories {
		if len(history) == 0 {
			return nil
		}
		first, last = max(first, history[0].End), min(last, history[len(history)-1].End)
		for _, s := range history {
			t := sums[s.End]
			sums[s.End] = sum{admin.Sample{BytesIn: t.BytesIn + s.BytesIn, RecordsIn: t.RecordsIn + s.RecordsIn, BytesOut: t.BytesOut + s.BytesOut}, t.parts + 1}
		}
	}
	if len(histories) == 0 {
		return nil
	}
	rate := func(amount int64) *float64 { return new(float64(amount) / float64(interval)) }
	for end := max(first, last-(admin.SamplesKept-1)*interval); end <= last; end += interval {
		sample := Sample{End: time.Unix(end, 0).UTC()}
		if t := sums[end]; t.parts == len(histories) {
			sample.BytesIn, sample.RecordsIn, sample.BytesOut = rate(t.BytesIn), rate(t.RecordsIn), rate(t.BytesOut)
		}
		samples = append(samples, sample)
	}
	return samples
}
