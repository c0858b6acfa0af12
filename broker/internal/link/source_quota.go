package link

import (
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// quotaFit keeps fetches small enough for the source's quota. Kafka drops a response that exceeds the quota, and before
// 2.6 it does so every time if the response is larger than the quota's whole window allows.
type quotaFit struct {
	// limit is 0 while no response has been dropped.
	limit atomic.Int32
}

func droppedByQuota(response *kmsg.FetchResponse) bool {
	return response.ThrottleMillis > 0 && len(response.Topics) == 0
}

// size returns how much of the wanted bytes a fetch may ask for.
func (q *quotaFit) size(wanted int32) int32 {
	if limit := q.limit.Load(); limit > 0 {
		return min(wanted, limit)
	}
	return wanted
}

// note lowers the limit sharply after a dropped response, and raises it slowly after any other.
func (q *quotaFit) note(asked int32, response *kmsg.FetchResponse) {
	if limit := q.limit.Load(); droppedByQuota(response) {
		q.limit.Store(max(asked/4, minFetchBytes))
	} else {
		q.limit.CompareAndSwap(limit, min(limit+limit/16, maxFetchBytes))
	}
}
