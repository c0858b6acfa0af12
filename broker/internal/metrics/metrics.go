// Package metrics counts the requests and the traffic of one broker's clients. The request handlers
// count into a Registry without taking a lock, and package web exports the counts to Prometheus. The
// console's charts come from History.
package metrics

import (
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/quota"
	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/admin"
)

// Registry holds one broker's counters. It is safe for concurrent use. A nil Registry ignores what is
// counted, which lets the JSON API's own requests stay out of the figures.
type Registry struct {
	Connections atomic.Int64
	// FollowerBytesOut is what consumers have read from this broker's followers. SentToFollower and SentToLeader
	// count the times that a consumer was sent to another replica of a partition (KIP-392).
	FollowerBytesOut, SentToFollower, SentToLeader atomic.Int64

	durations *prometheus.HistogramVec
	errors    *prometheus.CounterVec
	throttled *prometheus.CounterVec
	dropped   *prometheus.CounterVec
	// byAPI makes an API's series at its first request.
	byAPI  map[kmsg.Key]func() prometheus.Observer
	topics sync.Map // of *Traffic, by name

	mu      sync.Mutex
	history []admin.Sample
}

// Traffic is what clients have written to and read from one topic on this broker, as stored.
type Traffic struct {
	BytesIn, RecordsIn, BytesOut atomic.Int64
	sampled                      admin.Sample
}

// New returns a Registry for the APIs that the broker serves.
func New(apis iter.Seq[kmsg.Key]) *Registry {
	m := &Registry{
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "ikada_request_duration_seconds", Help: "Time from reading a request until its response is ready, waits included.",
			Buckets: []float64{.00025, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10},
		}, []string{"api"}),
		errors: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "ikada_request_errors_total", Help: "Errors in responses, one for each partition or other item that has one.",
		}, []string{"api", "error"}),
		throttled: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "ikada_throttled_seconds_total", Help: "Time that quotas have told connections to wait.",
		}, []string{"quota"}),
		dropped: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "ikada_connections_dropped_total", Help: "Client connections that were refused or evicted at a limit.",
		}, []string{"limit"}),
		byAPI: map[kmsg.Key]func() prometheus.Observer{},
	}
	for kind := range quota.Kinds {
		m.Throttled(kind, 0)
	}
	for _, limit := range []string{wire.LimitTotal, wire.LimitAddress, wire.LimitLoggingIn, wire.LimitRate} {
		m.dropped.WithLabelValues(limit)
	}
	for key := range apis {
		m.byAPI[key] = sync.OnceValue(func() prometheus.Observer { return m.durations.WithLabelValues(apiName(key)) })
	}
	return m
}

func apiName(key kmsg.Key) string {
	if key == admin.Key {
		return "IkadaAdmin"
	}
	return key.Name()
}

// Collectors returns the Prometheus collectors for request durations, errors and throttling.
func (r *Registry) Collectors() []prometheus.Collector {
	return []prometheus.Collector{r.durations, r.errors, r.throttled, r.dropped}
}

// Request records the duration of a request whose response is ready.
func (r *Registry) Request(key kmsg.Key, began time.Time) {
	if r != nil {
		r.byAPI[key]().Observe(time.Since(began).Seconds())
	}
}

// Error counts a code in a response, unless it is 0.
func (r *Registry) Error(key kmsg.Key, code int16) {
	if r != nil && code != 0 {
		r.errors.WithLabelValues(apiName(key), kerr.TypedErrorForCode(code).Message).Inc()
	}
}

// Throttled counts a wait that a quota imposes.
func (r *Registry) Throttled(kind quota.Kind, wait time.Duration) {
	if r != nil {
		r.throttled.WithLabelValues(kind.String()).Add(wait.Seconds())
	}
}

// Dropped counts a connection that was refused or evicted at a limit.
func (r *Registry) Dropped(limit string) { r.dropped.WithLabelValues(limit).Inc() }

// Written counts an append to a topic that exists.
func (r *Registry) Written(topic string, bytes int, records int32) {
	if r != nil {
		t := r.topic(topic)
		t.BytesIn.Add(int64(bytes))
		t.RecordsIn.Add(int64(records))
	}
}

// Read counts what a fetch takes from a topic.
func (r *Registry) Read(topic string, bytes int) {
	if r != nil && bytes > 0 {
		r.topic(topic).BytesOut.Add(int64(bytes))
	}
}

// ReadFromFollower counts, besides Read, what a fetch takes from a follower.
func (r *Registry) ReadFromFollower(bytes int) {
	if r != nil {
		r.FollowerBytesOut.Add(int64(bytes))
	}
}

// Redirected counts a response that sends the consumer of a partition to its leader, or else to a follower.
func (r *Registry) Redirected(toLeader bool) {
	switch {
	case r == nil:
	case toLeader:
		r.SentToLeader.Add(1)
	default:
		r.SentToFollower.Add(1)
	}
}

func (r *Registry) topic(name string) *Traffic {
	t, known := r.topics.Load(name)
	if !known {
		t, _ = r.topics.LoadOrStore(name, new(Traffic))
	}
	return t.(*Traffic)
}

// Topics yields the topics that have had traffic, with their counters.
func (r *Registry) Topics(yield func(string, *Traffic) bool) {
	r.topics.Range(func(name, t any) bool { return yield(name.(string), t.(*Traffic)) })
}
