package conflict

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/raftfsm"
)

// splitExpiry is how long a split is reported after it was last seen. It is several times
// discovery.RedialInterval, at which a split is seen again for as long as it lasts.
const splitExpiry = 5 * time.Second

// split is a node with this cluster's ID from which this one must stay apart for good, because their
// metadata has diverged or their cluster epochs conflict. Clients cannot tell the two sides apart.
type split struct {
	reason   string
	lastSeen time.Time
}

func (d *Detector) recordSplit(other peer.Identity, reason string) {
	d.splits.Store(other.Address, split{reason, time.Now()})
	d.splitReports.Do(func() {
		d.Logger.Error("the cluster is split: another broker has its ID, but the two stay apart", zap.String("address", other.Address), zap.String("reason", reason))
	})
}

// Splits describes each running broker that has this cluster's ID but is not part of it.
func (d *Detector) Splits() (found []string) {
	for address, value := range d.splits.Range {
		if s := value.(split); time.Since(s.lastSeen) < splitExpiry {
			found = append(found, fmt.Sprintf("%s (%s)", address, s.reason))
		}
	}
	slices.Sort(found)
	return found
}

// divergedError is the error of a connection to a node that has committed different metadata.
type divergedError struct {
	address       string
	hasController bool
}

func (e *divergedError) Error() string {
	return fmt.Sprintf("%v: %s has committed other changes, as happens when a quorum includes brokers that were restored from older copies", raftfsm.ErrDiverged, e.address)
}

func (e *divergedError) Unwrap() error { return raftfsm.ErrDiverged }

// stopIfOutvoted stops this node if the side that it has diverged from has a controller, and its own side
// cannot elect one. If both sides have a quorum, both go on and report the split.
func (d *Detector) stopIfOutvoted(err *divergedError) {
	if err.hasController && d.Log.Leader() == "" && !d.QuorumReachable(d.Lifetime) {
		d.Fail(err)
	}
}

// WithAdvice adds the operator's choices to a raftfsm.ErrDiverged, and returns any other error unchanged.
func WithAdvice(err error) error {
	if !errors.Is(err, raftfsm.ErrDiverged) {
		return err
	}
	return fmt.Errorf("%w. No data here was changed, and you choose the side to keep. To keep the others, start this broker on an empty data directory. "+
		"To keep this one, stop the others, run `ikada cluster recover` here, and start them on empty data directories", err)
}
