//go:build sim

package scenario

import (
	"fmt"
	"strings"
	"time"

	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/testutil/memnet"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

// scaleScripts show how the traffic between brokers grows with their number.
var scaleScripts = []script{
	{"traffic-grows-in-step-with-up-to-100-brokers", setup{plan: func(p *world.Plan) { p.PreemptEvery = 0 }}.only(), func(s *stage) {
		s.write("a")
		few, many := s.trafficPerBroker(25), s.trafficPerBroker(100)
		for _, stream := range linearStreams {
			s.require(few[stream] > 0 && many[stream] <= few[stream]*5/4,
				"each of 25 brokers has %d bytes of %q, but each of 100 has %d", few[stream], stream, many[stream])
		}
	}},
}

// linearStreams are those that are compared. The empty name stands for all bytes. Gossip is counted without the
// opening of its connections, which from about 60 brokers on precedes most packets, and then grows no further.
var linearStreams = []peer.Stream{"", peer.Heartbeats, peer.GossipPackets, peer.Raft}

// trafficPerBroker grows the cluster, and returns the bytes a second on each stream, divided by the number of
// brokers. The metadata changes once a second meanwhile.
func (s *stage) trafficPerBroker(brokers int) map[peer.Stream]int {
	for len(s.Machines) < brokers {
		s.AddMachine()
	}
	s.AwaitWhole()
	time.Sleep(30 * time.Second) // Gossip has spread the news of the joins.
	const seconds = 10
	traffic := map[peer.Stream]int{}
	remove := s.Network.Tap(func(m memnet.Message) {
		for _, stream := range linearStreams {
			isProbe := strings.Contains(m.Data, "SeqNo") // This is a field of memberlist's pings and their answers.
			if stream == "" || strings.Contains(m.Greeting, greeting(stream)) && (isProbe || stream != peer.GossipPackets) {
				traffic[stream] += len(m.Data)
			}
		}
	})
	for second, began := 0, time.Now(); second < seconds; second++ {
		s.succeed("change a setting", s.configureThrough(1, "retention.ms", fmt.Sprint(1_000_000_000+second)))
		time.Sleep(time.Until(began.Add(time.Duration(second+1) * time.Second)))
	}
	remove()
	for stream := range traffic {
		traffic[stream] /= seconds * brokers
	}
	s.Note("SCRIPT with %d brokers, each has these bytes a second: %v", brokers, traffic)
	return traffic
}
