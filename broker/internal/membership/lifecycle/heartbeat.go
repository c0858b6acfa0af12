package lifecycle

import (
	"context"
	"net"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/controller"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// heartbeatAnswer is the controller's response to a heartbeat, and when it arrived.
type heartbeatAnswer struct {
	at       time.Time
	response controller.HeartbeatResponse
	// serving says that the broker was serving when it sent the heartbeat, so the response takes it into account.
	serving bool
}

// ControllerContact returns when a heartbeat was last answered, or the zero time.
func (m *Manager) ControllerContact() time.Time {
	if last := m.lastAnswer.Load(); last != nil {
		return last.at
	}
	return time.Time{}
}

// LastHeartbeatResponse returns the last response and its age, or zero values.
func (m *Manager) LastHeartbeatResponse() (controller.HeartbeatResponse, time.Duration) {
	if last := m.lastAnswer.Load(); last != nil {
		return last.response, time.Since(last.at)
	}
	return controller.HeartbeatResponse{}, 0
}

// HintLeader names a node that claims to be the controller. A node that is not in Raft yet has no other
// way to learn where its heartbeats should go.
func (m *Manager) HintLeader(node metadata.NodeID) {
	if old := m.leaderHint.Swap(&node); old == nil || *old != node {
		m.heartbeatNow.Raise()
	}
}

// SetMetadataRoom sets controller.Heartbeat.MetadataRoom for the heartbeats to come.
func (m *Manager) SetMetadataRoom(bytes int64) { m.metadataRoom.Store(bytes) }

func (m *Manager) reportedMetadataRoom() int64 {
	if m.options.Log.Image().Cluster().Level < version.LevelLogDirs {
		return 0
	}
	return m.metadataRoom.Load()
}

// SendHeartbeats keeps a heartbeat connection to whichever node is the controller, until the node stops.
func (m *Manager) SendHeartbeats() {
	ctx, log := m.options.Lifetime, m.options.Log
	backoff := notify.Backoff{Limit: 100 * time.Millisecond}
	for ctx.Err() == nil {
		changed, requested := log.Changed(), m.heartbeatNow.Next()
		if target := m.presumedLeader(); target != "" {
			before := m.lastAnswer.Load()
			stillLeads := func() bool { return log.Leader() == target || log.Leader() == "" }
			notify.While(ctx, log.Changed, stillLeads, func(ctx context.Context) {
				m.sendHeartbeatsTo(ctx, target)
				if m.lastAnswer.Load() != before { // A connection that worked has broken.
					backoff.Reset()
					m.options.Quorum.CampaignIfDown(ctx, target)
				}
			})
		}
		m.options.OnNoController()
		pause(ctx, backoff.Next(), changed, requested)
	}
}

func (m *Manager) presumedLeader() metadata.NodeID {
	leader := m.options.Log.Leader()
	if hint := m.leaderHint.Load(); leader == "" && hint != nil {
		return *hint
	}
	return leader
}

// pause waits for the given time, for either channel or for the end of ctx. It reports whether the whole time passed.
func pause(ctx context.Context, length time.Duration, changed, requested <-chan struct{}) bool {
	select {
	case <-time.After(length):
		return true
	case <-changed:
	case <-requested:
	case <-ctx.Done():
	}
	return false
}

// sendHeartbeatsTo sends a heartbeat at each interval, and whenever its content may have changed, until the
// connection fails or ctx ends.
func (m *Manager) sendHeartbeatsTo(ctx context.Context, target metadata.NodeID) {
	conn, err := m.options.Port.Dial(ctx, target, peer.Heartbeats)
	if err != nil {
		return
	}
	defer peer.CloseOnDone(ctx, conn)()
	interval := config.BrokerHeartbeatInterval.Get(m.options.Settings)
	// The voter set can become complete without any change that this node sees, so it polls until then.
	poll := notify.Backoff{Limit: interval}
	for {
		changed, requested := m.options.Log.Changed(), m.heartbeatNow.Next()
		stopWatching := m.watchController(ctx, target)
		response, err := m.heartbeat(conn)
		stopWatching()
		if err != nil {
			m.options.Logger.Debug("lost the heartbeat connection", zap.Error(err))
			return
		}
		wait := interval
		if response.VotersIncomplete != "" {
			wait = poll.Next()
		}
		if !pauseWhileConnected(ctx, conn, wait, changed, requested) {
			poll.Reset()
		}
	}
}

// lateAnswerParts says after which part of the session timeout the answer to a heartbeat is late.
const lateAnswerParts = 24

// watchController has the voters check on the controller for as long as its answer is late, until stop is called.
func (m *Manager) watchController(ctx context.Context, target metadata.NodeID) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for notify.Sleep(ctx, m.sessionTimeout()/lateAnswerParts, nil) && m.options.Quorum.CampaignIfUnreachable(ctx, target) {
		}
	})
	return func() {
		cancel()
		watcher.Wait()
	}
}

// pauseWhileConnected is like pause, but also ends when the controller closes the connection.
func pauseWhileConnected(ctx context.Context, conn net.Conn, length time.Duration, changed, requested <-chan struct{}) bool {
	ctx, cancel := context.WithCancel(ctx)
	_ = conn.SetDeadline(time.Time{})
	read := make(chan struct{})
	go func() {
		defer close(read)
		_, _ = conn.Read(make([]byte, 1)) // The controller only ever responds, so this reads no data.
		cancel()
	}()
	passed := pause(ctx, length, changed, requested)
	_ = conn.SetReadDeadline(time.Now())
	<-read
	return passed
}

// heartbeat sends one heartbeat and reads the response. It stops the node if its registration is gone.
func (m *Manager) heartbeat(conn net.Conn) (response controller.HeartbeatResponse, err error) {
	version := m.options.Log.Image().Version() // Read first, it exceeds the Progress only if it is really ahead.
	request := controller.Heartbeat{Incarnation: m.options.Local.Incarnation, Progress: m.options.Log.Progress()}
	if version > request.Progress.Version {
		request.AheadVersion = version
	}
	request.MetadataRoom = m.reportedMetadataRoom()
	broker, err := m.currentRegistration()
	if err != nil {
		m.options.Fail(err)
		return response, err
	}
	if broker != nil && broker.State == metadata.Fenced && m.wantsUnfenced.Load() {
		request.Unfence = broker.Epoch
	}
	serving := m.notServing() == ""
	_ = conn.SetDeadline(time.Now().Add(m.sessionTimeout()))
	if err = frame.Write(conn, request); err == nil {
		err = frame.Read(conn, frame.MaxBytes, &response)
	}
	if err == nil {
		m.lastAnswer.Store(&heartbeatAnswer{time.Now(), response, serving})
		m.metadataAge.note(response.Progress.Version, m.options.Log.Image().Version(), time.Now())
	}
	return response, err
}
