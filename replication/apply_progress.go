package replication

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

// maxApplyWait bounds how long a client's request waits for metadata to be applied.
const maxApplyWait = 2 * time.Second

// applyProgress tracks how far the metadata has been applied. The jobs of different changes finish
// in any order, but a change counts as applied only when those before it do.
type applyProgress struct {
	moved notify.Signal // raised when submittedImage or appliedVersion changes

	mu sync.Mutex
	// submittedImage is the newest image whose jobs have all been submitted, or nil.
	submittedImage *metadata.Image
	appliedVersion uint64
	pending        []*pendingChange // oldest first
}

// pendingChange is one call of Apply that does not count as applied yet. Some wait for as long as a disk
// is stalled, so none holds on to its image.
type pendingChange struct {
	version uint64
	// unfinished counts its jobs, and one more until all of them have been submitted.
	unfinished int
	finished   chan struct{} // closed when unfinished falls to zero
	// onApplied is called under applyProgress.mu, just before the change counts as applied. It may be nil.
	onApplied func()
}

func (a *applyProgress) begin(version uint64, onApplied func()) *pendingChange {
	a.mu.Lock()
	defer a.mu.Unlock()
	change := &pendingChange{version: version, unfinished: 1, finished: make(chan struct{}), onApplied: onApplied}
	a.pending = append(a.pending, change)
	return change
}

// addJob counts one more job of change, and returns the function to call when that has finished.
func (a *applyProgress) addJob(change *pendingChange) (finished func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change.unfinished++
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.finishJob(change)
	}
}

// submitted says that change, which led to image, has no more jobs. It reports whether the change is
// already applied.
func (a *applyProgress) submitted(change *pendingChange, image *metadata.Image) (applied bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.submittedImage = image
	a.moved.Raise()
	a.finishJob(change)
	// A finished change that has only its version to tell is not needed before a later one that has finished.
	if n := len(a.pending); n >= 2 && change.unfinished == 0 && a.pending[n-2].unfinished == 0 && a.pending[n-2].onApplied == nil {
		a.pending = slices.Delete(a.pending, n-2, n-1)
	}
	return len(a.pending) == 0
}

// finishJob is called with a.mu held.
func (a *applyProgress) finishJob(change *pendingChange) {
	if change.unfinished--; change.unfinished == 0 {
		close(change.finished)
	}
	for len(a.pending) > 0 && a.pending[0].unfinished == 0 {
		oldest := a.pending[0]
		a.pending[0], a.pending = nil, a.pending[1:]
		if oldest.onApplied != nil {
			oldest.onApplied()
		}
		a.appliedVersion = oldest.version
		a.moved.Raise()
	}
}

func (a *applyProgress) current() (submitted *metadata.Image, appliedVersion uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.submittedImage, a.appliedVersion
}

// AwaitApplied waits until every partition reflects the metadata of the given version, so that all
// its logs exist. Unless ctx has ended, an error means that the ReplicaManager has stopped applying
// metadata, typically because a disk has failed, and that the broker must stop.
func (m *ReplicaManager) AwaitApplied(ctx context.Context, version uint64) error {
	return m.awaitProgress(ctx, func() bool {
		_, applied := m.progress.current()
		return applied >= version
	})
}

// AwaitMetadata waits, for a bounded time, until the partitions reflect the present metadata. A
// request that alters or describes configs calls it, so that they are in force when it returns.
func (m *ReplicaManager) AwaitMetadata(ctx context.Context) {
	wait := maxApplyWait
	if m.options.Logs.Disks().Hung() != nil {
		wait /= 10 // That is enough for the other disks.
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	_ = m.AwaitApplied(ctx, m.options.Cluster.Image().Version()) // A slow disk is no reason to fail the request.
}

// awaitSubmitted waits until any job that is submitted from now on runs after those for the given
// version of the metadata. It returns an image of at least that version.
func (m *ReplicaManager) awaitSubmitted(ctx context.Context, version uint64) (image *metadata.Image, err error) {
	err = m.awaitProgress(ctx, func() bool {
		image, _ = m.progress.current()
		return image != nil && image.Version() >= version
	})
	return image, err
}

// awaitPartition is AwaitApplied for one partition. It waits for no other partition's jobs, and not for a
// disk that is hung.
func (m *ReplicaManager) awaitPartition(ctx context.Context, version uint64, key metadata.TopicIDPartition) error {
	defer notify.BeginWait(ctx).EndWait()
	image, err := m.awaitSubmitted(ctx, version)
	if err != nil {
		return err
	}
	topic := image.Topic(key.Topic)
	if topic == nil || m.hungDiskOf(key) != nil {
		return nil
	}
	if idle := m.jobs.Idle(logName{topic.Name, key.Partition}); idle != nil {
		select {
		case <-idle:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (m *ReplicaManager) awaitProgress(ctx context.Context, reached func() bool) error {
	defer notify.BeginWait(ctx).EndWait()
	for {
		moved := m.progress.moved.Next()
		// Jobs that are skipped after a failure count as finished, so the failure is checked second.
		if done, failure := reached(), context.Cause(m.jobsCtx); done || failure != nil {
			return failure
		}
		select {
		case <-moved:
		case <-m.jobsCtx.Done():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
