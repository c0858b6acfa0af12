package api

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// defaultTimeout is how long a request without a timeout of its own waits for the controller.
const defaultTimeout = 5 * time.Second

// withTimeout applies a request's timeout, or the default for zero or less. Clients send 0 to mean "do
// not wait for the other brokers", and still expect the change to be made.
func withTimeout(ctx context.Context, millis int32) (context.Context, context.CancelFunc) {
	if millis <= 0 {
		return context.WithTimeout(ctx, defaultTimeout)
	}
	return context.WithTimeout(ctx, time.Duration(millis)*time.Millisecond)
}

// topicPartition names a partition by its topic's name.
type topicPartition struct {
	topic string
	index int32
}

func (p topicPartition) compare(other topicPartition) int {
	return cmp.Or(cmp.Compare(p.topic, other.topic), cmp.Compare(p.index, other.index))
}

var errRepeatedTopic = kafkaerr.New(kerr.InvalidRequest, "the request names this topic more than once")

// distinct yields the first item with each key, and whether later items have that key too.
func distinct[T any, K comparable](items []T, key func(T) K) iter.Seq2[T, bool] {
	return func(yield func(T, bool) bool) {
		counts := make(map[K]int, len(items))
		for _, item := range items {
			counts[key(item)]++
		}
		for _, item := range items {
			count := counts[key(item)]
			delete(counts, key(item))
			if count > 0 && !yield(item, count > 1) {
				return
			}
		}
	}
}

// itemError returns the error of one item of a request to the controller. That is failure if the request
// failed as a whole, and otherwise the item's own.
func itemError(itemErrors []*kafkaerr.Error, failure error, item int) error {
	if failure != nil || itemErrors[item] == nil {
		return failure
	}
	return itemErrors[item]
}

// nullable returns nil, which the protocol sends as null, for empty text.
func nullable(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
