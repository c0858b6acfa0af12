package api

import (
	"iter"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
)

var errRepeatedTopic = kafkaerr.New(kerr.InvalidRequest, "the request names this topic more than once")

// distinct lists the first item of each key, and whether the key is repeated.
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
