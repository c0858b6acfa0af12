package admin

import (
	"context"
	"time"
)

// A broker keeps a quarter of an hour of its traffic.
const (
	SampleInterval = 5 * time.Second
	SamplesKept    = 180
)

// TrafficHistory is the traffic of the broker that answers.
type TrafficHistory struct {
	Samples []Sample `json:"samples"`
}

// Sample is what clients wrote to and read from one broker in the SampleInterval before End.
type Sample struct {
	// End is in Unix seconds.
	End       int64 `json:"end"`
	BytesIn   int64 `json:"bytesIn"`
	RecordsIn int64 `json:"recordsIn"`
	BytesOut  int64 `json:"bytesOut"`
}

// Traffic returns the recent traffic samples of the broker that answers.
func (c *Client) Traffic(ctx context.Context) ([]Sample, error) {
	history, err := call[TrafficHistory](ctx, c, OpTraffic, struct{}{})
	return history.Samples, err
}
