package quorum

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/diskwatch"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

const (
	// updateTimeout is how long a request for newer metadata waits, before it is made again.
	updateTimeout = 10 * time.Second
	// diskCheckTimeout is how long a voter has to show that its disk works.
	diskCheckTimeout = 700 * time.Millisecond
	// slowDiskPause separates the attempts to get metadata, and those to find a successor.
	slowDiskPause = 250 * time.Millisecond
	// nominationTimeout is how long a successor has to win its election, which another nomination would disturb.
	nominationTimeout = time.Second
)

type updateRequest struct {
	// After is the version of the caller's Image.
	After uint64 `cbor:"1,keyasint"`
}

type diskCheckResponse struct {
	Responds bool `cbor:"1,keyasint,omitempty"`
	// LastIndex is where the voter's log ends.
	LastIndex uint64 `cbor:"2,keyasint"`
}

// SlowDiskHandler keeps a node useful, and out of the others' way, while the disk of its metadata store
// hangs or is very slow. Raft does not notice that, because its heartbeats need no disk.
type SlowDiskHandler struct {
	Log    *raftfsm.Log
	Port   *peer.Port
	Logger *zap.Logger
	// Disks may be nil. Dir is the directory of the metadata store.
	Disks *diskwatch.Watcher
	Dir   string
}

// Serve registers the streams that the handlers of other nodes call. The port must not be open yet.
func (h SlowDiskHandler) Serve() {
	peer.Serve(h.Port, peer.MetadataUpdates, func(ctx context.Context, request updateRequest) raftfsm.Update {
		return h.Log.UpdateAfter(ctx, request.After)
	})
	peer.Serve(h.Port, peer.DiskChecks, func(ctx context.Context, _ struct{}) diskCheckResponse {
		return diskCheckResponse{h.Disks.Disk(h.Dir).Responds(ctx), h.Log.LastIndex()}
	})
}

// RunProbes probes the disk until ctx ends, or returns the error of a probe. It returns at once if the
// store is inside a log directory, because storage probes those.
func (h SlowDiskHandler) RunProbes(ctx context.Context) error {
	if disk := h.Disks.Disk(h.Dir); disk != nil && disk != h.Disks.Disk(filepath.Dir(h.Dir)) {
		if err := disk.RunProbes(ctx); err != nil {
			return fmt.Errorf("cannot write to the metadata store in %s: %w", h.Dir, err)
		}
	}
	return nil
}

// Run acts whenever the disk is slow, until ctx ends.
func (h SlowDiskHandler) Run(ctx context.Context) {
	slow := h.Disks.Disk(h.Dir).Slow
	supported := func() bool { return h.Log.Image().Cluster().Level >= version.LevelLogDirs }
	if notify.Until(ctx, h.Log.Changed, supported) != nil {
		return
	}
	for notify.Until(ctx, h.Disks.Changed, slow) == nil && ctx.Err() == nil {
		notify.While(ctx, h.Disks.Changed, slow, func(ctx context.Context) {
			var resigning sync.WaitGroup
			resigning.Go(func() { h.resign(ctx) })
			h.followController(ctx)
			resigning.Wait()
		})
	}
}

// followController keeps the Image current without the disk, until ctx ends.
func (h SlowDiskHandler) followController(ctx context.Context) {
	for ctx.Err() == nil {
		changed, leader := h.Log.Changed(), h.Log.Leader()
		if leader == "" || leader == h.Port.Self().Node || h.fetchUpdate(ctx, leader) != nil {
			notify.Sleep(ctx, slowDiskPause, changed)
		}
	}
}

func (h SlowDiskHandler) fetchUpdate(ctx context.Context, leader metadata.NodeID) (err error) {
	ctx, cancel := context.WithTimeout(ctx, updateTimeout)
	defer cancel()
	var update raftfsm.Update
	notify.While(ctx, h.Log.Changed, func() bool { return h.Log.Leader() == leader }, func(ctx context.Context) {
		err = h.Port.Call(ctx, leader, peer.MetadataUpdates, updateRequest{h.Log.Image().Version()}, &update)
	})
	if err != nil {
		return err
	}
	return h.Log.ApplyAhead(update)
}

// resign has another voter take the Raft leadership whenever this node has it, until ctx ends.
func (h SlowDiskHandler) resign(ctx context.Context) {
	leading := func() bool { return h.Log.LeaderTerm() != 0 }
	for notify.Until(ctx, h.Log.Changed, leading) == nil && ctx.Err() == nil {
		pause := slowDiskPause
		if successor := h.findSuccessor(ctx); successor != "" && leading() {
			h.Logger.Warn("asking another broker to become the controller, because the disk is slow", zap.String("dir", h.Dir))
			if h.Log.Nominate(successor) == nil {
				pause = nominationTimeout
			}
		}
		notify.Sleep(ctx, pause, nil)
	}
}

// findSuccessor returns the voter with the longest log among those whose disks work. It returns "" unless
// they are a quorum, since a controller would otherwise have to wait for a slow disk all the same.
func (h SlowDiskHandler) findSuccessor(ctx context.Context) (successor metadata.NodeID) {
	ctx, cancel := context.WithTimeout(ctx, diskCheckTimeout)
	defer cancel()
	voters := h.Log.Voters()
	var mu sync.Mutex
	var calls sync.WaitGroup
	var responding int
	var longest uint64
	for _, voter := range voters {
		calls.Go(func() {
			var response diskCheckResponse
			if voter == h.Port.Self().Node || h.Port.Call(ctx, voter, peer.DiskChecks, struct{}{}, &response) != nil || !response.Responds {
				return
			}
			mu.Lock()
			defer mu.Unlock()
			// A tie goes the same way each time, so that two nominations do not split the vote.
			if responding++; cmp.Or(cmp.Compare(response.LastIndex, longest), cmp.Compare(voter, successor)) > 0 {
				successor, longest = voter, response.LastIndex
			}
		})
	}
	if calls.Wait(); responding <= len(voters)/2 {
		return ""
	}
	return successor
}
