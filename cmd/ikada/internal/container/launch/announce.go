package launch

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/ikada-io/ikada/broker"
)

// readyLine has each phrase of Kafka's log that Testcontainers waits for. Nothing else may print one of them.
const readyLine = "Ikada serves clients at %s. In Kafka's words: [KafkaServer id=%s] started, Kafka Server started, " +
	"Transitioning from RECOVERY to RUNNING\n"

// hintDelay is how long a broker may look for its cluster before the log suggests why it does not find it.
const hintDelay = 15 * time.Second

// announce prints readyLine once the broker is ready, and nothing if it stops first.
func (n *node) announce(ctx context.Context, b *broker.Broker, out io.Writer) {
	if err := n.keepSeeds(); err != nil {
		n.logf("warning: the next start will need the first controller's container again: %v", err)
	}
	if n.waitHints != nil {
		hint := time.AfterFunc(hintDelay, func() { n.logf("warning: the broker is not ready yet. %s", strings.Join(n.waitHints, ". ")) })
		defer hint.Stop()
	}
	if b.WaitReady(ctx) == nil {
		fmt.Fprintf(out, readyLine, b.Addr(), cmp.Or(n.given["broker.id"], n.given["node.id"], "0"))
	}
}
