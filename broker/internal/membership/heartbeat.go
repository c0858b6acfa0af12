package membership

import (
	"context"
	"net"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/controller"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
)

// campaignStagger separates the voters' bids to succeed a dead leader, so that they do not split
// the vote. The next one's turn matters only if the first lacks entries, or is dead too.
const campaignStagger = 200 * time.Millisecond

// contact is an answered heartbeat.
type contact struct {
	at     time.Time
	status controller.HeartbeatResponse
	// live is whether the broker was serving when it asked, and so is counted in the answer.
	live bool
}

// ControllerContact is when a heartbeat was last answered.
func (n *Node) ControllerContact() time.Time {
	if last := n.contact.Load(); last != nil {
		return last.at
	}
	return time.Time{}
}

func (n *Node) lastStatus() (controller.HeartbeatResponse, time.Duration) {
	if last := n.contact.Load(); last != nil {
		return last.status, time.Since(last.at)
	}
	return controller.HeartbeatResponse{}, 0
}

func (n *Node) sendHeartbeats() {
	backoff := notify.Backoff{Limit: 100 * time.Millisecond}
	for n.ctx.Err() == nil {
		changed, wished := n.log.Changed(), n.wishes.Next()
		if target := n.presumedLeader(); target != "" {
			before := n.contact.Load()
			stillLeads := func() bool { return n.log.Leader() == target || n.log.Leader() == "" }
			notify.While(n.ctx, n.log.Changed, stillLeads, func(ctx context.Context) {
				n.beatTo(ctx, target)
				if n.contact.Load() != before {
					backoff.Reset()
					n.replaceIfGone(ctx, target)
				}
			})
		}
		n.sightings.Raise() // someone may know of a new leader
		n.pause(n.ctx, backoff.Next(), changed, wished)
	}
}

func (n *Node) presumedLeader() metadata.NodeID {
	leader := n.log.Leader()
	if hint := n.hint.Load(); leader == "" && hint != nil {
		return *hint
	}
	return leader
}

// pause reports whether the whole time passed.
func (n *Node) pause(ctx context.Context, length time.Duration, changed, wished <-chan struct{}) bool {
	select {
	case <-time.After(length):
		return true
	case <-changed:
	case <-wished:
	case <-ctx.Done():
	}
	return false
}

// beatTo sends heartbeats until the connection fails or ctx ends.
func (n *Node) beatTo(ctx context.Context, target metadata.NodeID) {
	conn, err := n.port.Dial(ctx, target, peer.Heartbeats)
	if err != nil {
		return
	}
	defer peer.CloseOnDone(ctx, conn)()
	interval := config.BrokerHeartbeatInterval.Get(n.options.Settings)
	// The voter set can settle with no change that this node sees, so it asks often until then.
	eager := notify.Backoff{Limit: interval}
	for {
		changed, wished := n.log.Changed(), n.wishes.Next()
		status, err := n.beat(conn)
		if err != nil {
			n.logger.Debug("lost the heartbeat connection", zap.Error(err))
			return
		}
		wait := interval
		if status.VotersIncomplete != "" {
			wait = eager.Next()
		}
		if !n.awaitNextBeat(ctx, conn, wait, changed, wished) {
			eager.Reset()
		}
	}
}

// awaitNextBeat is pause, but also ends when the controller hangs up.
func (n *Node) awaitNextBeat(ctx context.Context, conn net.Conn, length time.Duration, changed, wished <-chan struct{}) bool {
	ctx, cancel := context.WithCancel(ctx)
	_ = conn.SetDeadline(time.Time{})
	read := make(chan struct{})
	go func() {
		defer close(read)
		_, _ = conn.Read(make([]byte, 1)) // the controller never speaks first
		cancel()
	}()
	passed := n.pause(ctx, length, changed, wished)
	_ = conn.SetReadDeadline(time.Now())
	<-read
	return passed
}

func (n *Node) beat(conn net.Conn) (status controller.HeartbeatResponse, err error) {
	beat := controller.Heartbeat{Incarnation: n.incarnation, Progress: n.log.Progress()}
	broker, err := n.standing()
	if err != nil {
		n.fail(err)
		return status, err
	}
	if broker != nil && broker.State == metadata.Fenced && n.wantsLive.Load() {
		beat.Unfence = broker.Epoch
	}
	live := n.notServing() == ""
	_ = conn.SetDeadline(time.Now().Add(n.session()))
	if err = frame.Write(conn, beat); err == nil {
		err = frame.Read(conn, frame.MaxBytes, &status)
	}
	if err == nil {
		n.contact.Store(&contact{time.Now(), status, live})
	}
	return status, err
}

// replaceIfGone spares the cluster an election timeout when the leader's process has ended.
// ctx ends once another node leads.
func (n *Node) replaceIfGone(ctx context.Context, leader metadata.NodeID) {
	rivals := slices.DeleteFunc(n.log.Voters(), func(voter metadata.NodeID) bool { return voter == leader })
	turn := slices.Index(rivals, n.id)
	if turn < 0 || !n.port.IsDown(ctx, leader) || !notify.Sleep(ctx, time.Duration(turn)*campaignStagger, nil) || !n.quorumInReach(ctx) {
		return
	}
	if ctx.Err() == nil {
		n.logger.Info("the controller is gone; calling an election")
		_ = n.log.Campaign() // the election timeout is the fallback
	}
}
