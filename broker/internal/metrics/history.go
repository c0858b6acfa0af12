package metrics

import (
	"context"
	"slices"
	"time"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/notify"
)

// KeepHistory samples the traffic until ctx ends, and forgets the topics that no longer exist.
// All brokers sample at the same times of day, so that their samples can be added up.
func (r *Registry) KeepHistory(ctx context.Context, exists func(topic string) bool) {
	for {
		next := time.Now().Truncate(admin.SampleInterval).Add(admin.SampleInterval)
		if !notify.Sleep(ctx, time.Until(next), nil) {
			return
		}
		r.sample(next, exists)
	}
}

func (r *Registry) sample(at time.Time, exists func(string) bool) {
	sample := admin.Sample{End: at.Unix()}
	for name, t := range r.Topics {
		now := admin.Sample{BytesIn: t.BytesIn.Load(), BytesOut: t.BytesOut.Load(), RecordsIn: t.RecordsIn.Load()}
		sample.BytesIn += now.BytesIn - t.sampled.BytesIn
		sample.BytesOut += now.BytesOut - t.sampled.BytesOut
		sample.RecordsIn += now.RecordsIn - t.sampled.RecordsIn
		if t.sampled = now; !exists(name) {
			r.topics.Delete(name)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history = append(r.history[max(0, len(r.history)+1-admin.SamplesKept):], sample)
}

// History returns the traffic samples that KeepHistory has taken, oldest first.
func (r *Registry) History() []admin.Sample {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.history)
}
