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
func (m *Meter) KeepHistory(ctx context.Context, exists func(topic string) bool) {
	for {
		next := time.Now().Truncate(admin.SampleInterval).Add(admin.SampleInterval)
		if !notify.Sleep(ctx, time.Until(next), nil) {
			return
		}
		m.sample(next, exists)
	}
}

func (m *Meter) sample(at time.Time, exists func(string) bool) {
	sample := admin.Sample{End: at.Unix()}
	for name, t := range m.Topics {
		now := admin.Sample{BytesIn: t.BytesIn.Load(), BytesOut: t.BytesOut.Load(), RecordsIn: t.RecordsIn.Load()}
		sample.BytesIn += now.BytesIn - t.sampled.BytesIn
		sample.BytesOut += now.BytesOut - t.sampled.BytesOut
		sample.RecordsIn += now.RecordsIn - t.sampled.RecordsIn
		if t.sampled = now; !exists(name) {
			m.topics.Delete(name)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.history = append(m.history[max(0, len(m.history)+1-admin.SamplesKept):], sample)
}

// History has the oldest sample first.
func (m *Meter) History() []admin.Sample {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.history)
}
