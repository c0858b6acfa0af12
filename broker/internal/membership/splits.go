package membership

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/raftfsm"
)

// A split is a node with this cluster's ID that this one must stay apart from for good: their
// metadata has diverged, or they are of rival generations. Clients cannot tell the two sides apart.

// splitMemory is several times redialInterval, at which each split is met again while it lasts.
const splitMemory = 5 * time.Second

type split struct {
	reason string
	met    time.Time
}

func (n *Node) noteSplit(other peer.Identity, reason string) {
	n.splits.Store(other.Address, split{reason, time.Now()})
	n.splitReports.Do(func() {
		n.logger.Error("the cluster is split: another broker has its ID, but the two stay apart", zap.String("address", other.Address), zap.String("reason", reason))
	})
}

// Splits describes each running broker that has this cluster's ID and is not part of it.
func (n *Node) Splits() (found []string) {
	for address, value := range n.splits.Range {
		if s := value.(split); time.Since(s.met) < splitMemory {
			found = append(found, fmt.Sprintf("%s (%s)", address, s.reason))
		}
	}
	slices.Sort(found)
	return found
}

// stopIfOutvoted ends a node that has diverged from a side with a controller, and can never have
// one of its own. Where both sides have a quorum, both go on and report the split.
func (n *Node) stopIfOutvoted(probeErr error) {
	if err, ok := errors.AsType[*divergedError](probeErr); ok && err.hasController && n.log.Leader() == "" && !n.quorumInReach(n.ctx) {
		n.fail(err)
	}
}

// withAdvice adds the way out to the failure of a node that has diverged.
func withAdvice(err error) error {
	if !errors.Is(err, raftfsm.ErrDiverged) {
		return err
	}
	return fmt.Errorf("%w. No data here was changed, and you choose the side to keep. To keep the others, start this broker on an empty data directory. "+
		"To keep this one, stop the others, run `ikada cluster recover` here, and start them on empty data directories", err)
}
