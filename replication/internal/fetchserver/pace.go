package fetchserver

import (
	"slices"
	"time"
)

const (
	// targetRound is how long a response should occupy a connection at most, since all the partitions
	// that are not in it wait for the next.
	targetRound = 250 * time.Millisecond
	// firstRoundBytes lets a batch of the default max.message.bytes go whole on a new connection.
	firstRoundBytes = 1<<20 + 64<<10
	minRoundBytes   = 64 << 10
	// maxRoundGrowth bounds what one round can prove, since a short burst may outrun a slow link.
	maxRoundGrowth = 4

	// From a latency of minPipelinedLatency on, one response may be under way for each latencyPerResponse of it.
	// On a quicker link, waiting for each fetch costs little and gathers more records into each response.
	minPipelinedLatency = time.Millisecond
	latencyPerResponse  = 250 * time.Microsecond
	maxWindow           = 512
)

// pace measures how many bytes a connection carries in targetRound, from the time between each
// response and the next fetch. On a fast link it soon stops limiting anything.
type pace struct {
	// roundBytes is the result, from minRoundBytes to maxRoundBytes.
	roundBytes, maxRoundBytes int
	// latency is the shortest round so far, which smaller responses would not shorten. It is negative
	// before the first.
	latency time.Duration
	// needsEmptyResponse asks for a round that measures the latency. Without one, a distant follower
	// that is catching up could not be told from a slow link.
	needsEmptyResponse bool

	// underWay lists the responses that await their fetches, oldest first, and bytesUnderWay sums their sizes.
	underWay      []sentResponse
	bytesUnderWay int
}

type sentResponse struct {
	size int
	at   time.Time
}

// window returns how many responses may be under way.
func (p *pace) window() int {
	if p.latency < minPipelinedLatency {
		return 1
	}
	return int(min(p.latency/latencyPerResponse, maxWindow))
}

func newPace(responseMaxBytes int) pace {
	return pace{roundBytes: firstRoundBytes, maxRoundBytes: max(responseMaxBytes, firstRoundBytes), latency: -1}
}

func (p *pace) onResponse(size int, now time.Time) {
	p.underWay, p.bytesUnderWay = append(p.underWay, sentResponse{size, now}), p.bytesUnderWay+size
}

func (p *pace) onFetch(now time.Time) {
	if len(p.underWay) == 0 {
		return
	}
	size, elapsed := p.underWay[0].size, max(now.Sub(p.underWay[0].at), 0)
	p.underWay, p.bytesUnderWay = slices.Delete(p.underWay, 0, 1), p.bytesUnderWay-size
	if size < minRoundBytes/4 { // The time is all latency, and says nothing of the rate.
		if p.latency < 0 || elapsed < p.latency {
			p.latency, p.needsEmptyResponse = elapsed, false
		}
		return
	}
	p.needsEmptyResponse = p.latency < 0 && elapsed > targetRound
	elapsed = max(elapsed-max(p.latency, 0), targetRound/maxRoundGrowth)
	carried := int(int64(size) * int64(targetRound) / int64(elapsed))
	if elapsed > targetRound || carried > p.roundBytes {
		p.roundBytes = min(max(carried, minRoundBytes), p.maxRoundBytes)
	}
}
