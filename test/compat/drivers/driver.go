// Package drivers puts each Kafka client library behind one small interface, so
// that scenarios and their assertions are written once.
//
// A library in another language runs in a long-lived process, which prints a
// loopback port and exits when its standard input ends. Each connection to that
// port is one job, in JSON lines. The first line is the Job. A producer then
// reads Records, and a consumer writes Events, until the input ends. The last
// line of output is {"done":true} or {"error":"..."}.
package drivers

import "context"

// Driver runs a client library with its defaults, but for short heartbeat and
// commit intervals and an idempotent producer that retries through an election.
// It is safe for concurrent use.
type Driver interface {
	// Produce sends records until the channel is closed, and returns once all are acknowledged.
	Produce(job Job, records <-chan Record) error
	// Consume reports events until ctx ends. A member of a group then commits and leaves.
	Consume(ctx context.Context, job Job, report func(Event)) error
}

// The values of Job.Protocol, which are those of the Java client's group.protocol.
const (
	ClassicProtocol  = "classic"
	ConsumerProtocol = "consumer"
)

// Job describes one producer or consumer.
type Job struct {
	Brokers []string `json:"brokers"`
	Topic   string   `json:"topic"`
	Codec   string   `json:"codec"`
	// Group is empty for a consumer that reads partition 0 on its own.
	Group    string `json:"group"`
	Protocol string `json:"protocol"`
	// FromTime is where a consumer without a group starts, in Unix milliseconds, or 0 for the beginning.
	FromTime int64 `json:"fromTime"`
	// Rack is a consumer's client.rack, or empty.
	Rack string `json:"rack"`
}

// Record is a record of text. A producer is given only the key, value and headers.
type Record struct {
	Partition int32    `json:"partition"`
	Offset    int64    `json:"offset"`
	Timestamp int64    `json:"timestamp"`
	Key       *string  `json:"key"`
	Value     *string  `json:"value"`
	Headers   []Header `json:"headers"`
}

// Header is one header of a record.
type Header struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Event is a consumed record or, if Record is nil, all the partitions that the consumer now owns.
type Event struct {
	Record *Record `json:"record"`
	Owned  []int32 `json:"owned"`
}

func textOf(data []byte) *string {
	if data == nil {
		return nil
	}
	return new(string(data))
}

func bytesOf(text *string) []byte {
	if text == nil {
		return nil
	}
	return []byte(*text)
}
