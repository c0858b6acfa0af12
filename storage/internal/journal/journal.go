package journal

import (
	"cmp"
	"errors"
	"path/filepath"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/diskguard"
	"github.com/ikada-io/ikada/storage/internal/filecache"
)

var errClosed = errors.New("the journal is closed")

// Options configure a Journal. Every field but Limits is required.
type Options struct {
	// Dir is the journal's own directory.
	Dir   string
	Files *filecache.Cache
	// Guard is asked before the journal grows.
	Guard  *diskguard.Guard
	Random func() uint64
	Now    func() time.Time
	Logger *zap.Logger
	// Fail reports a failed write or sync, and returns the error for clients. Failure returns that
	// error from then on, whoever reported it. The journal changes nothing more after a failure.
	Fail    func(error) error
	Failure func() error
	// CheckpointMany is offered the logs that keep a file from being freed, before each is asked for a checkpoint.
	// It may checkpoint any of them, if it can do that faster.
	CheckpointMany func([]Log)

	Limits Limits
}

// Limits are the sizes that the journal works with. Tests lower them. A zero field has its default.
type Limits struct {
	// BypassBytes is the size from which an append bypasses the journal.
	BypassBytes int
	// GroupBytes is the size of the largest group, and of the smallest file.
	GroupBytes int
	// FileBytes is the size of the largest file.
	FileBytes int64
	// BacklogBytes is how much the full files may hold before logs are made to take checkpoints. It
	// bounds what recovery replays. Freeing a file takes a checkpoint of each of its logs, so it is large.
	BacklogBytes int64
}

func (l Limits) withDefaults() Limits {
	return Limits{cmp.Or(l.BypassBytes, 256<<10), cmp.Or(l.GroupBytes, 1<<20), cmp.Or(l.FileBytes, 32<<20), cmp.Or(l.BacklogBytes, 1<<30)}
}

// Journal is one log directory's journal. It is safe for concurrent use.
type Journal struct {
	options Options
	limits  Limits
	id      uint64
	// store is used by whoever has set maintaining.
	store manifestStore

	mu sync.Mutex
	// running counts the journal's goroutines, and stopped is signalled when the last one ends.
	running int
	stopped sync.Cond
	// usable is false until the Recovery has finished, and again after Close. No goroutine starts then.
	usable, closed bool
	queue          queue
	ring           ring
}

func newJournal(options Options) *Journal {
	j := &Journal{options: options, limits: options.Limits.withDefaults(), store: manifestStore{files: options.Files, dir: options.Dir}}
	j.stopped.L = &j.mu
	return j
}

// start runs work on a goroutine that Close waits for. The caller holds mu, and so does work, except
// while it waits.
func (j *Journal) start(work func()) {
	j.running++
	go func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		work()
		if j.running--; j.running == 0 {
			j.stopped.Broadcast()
		}
	}()
}

// Wait blocks until the journal has written what it can, and has nothing more to do.
func (j *Journal) Wait() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.waitLocked()
}

func (j *Journal) waitLocked() {
	j.startWriter()
	for j.running > 0 {
		j.stopped.Wait()
	}
}

// Create makes an empty journal, in place of whatever is left of one without a manifest.
func Create(options Options) (*Journal, error) {
	j := newJournal(options)
	j.id = options.Random()
	j.ring.manifest.ID = j.id
	if err := vfs.EnsureDir(options.Files, options.Dir); err != nil {
		return nil, err
	}
	for range minFiles {
		f, err := j.createFile(j.ring.unusedSlot(), int64(j.limits.GroupBytes))
		if err != nil {
			return nil, err
		}
		j.ring.free = append(j.ring.free, f)
	}
	if err := j.store.write(j.ring.nextManifest()); err != nil {
		return nil, err
	}
	j.ring.unlisted, j.usable = true, true
	return j, j.syncNames()
}

// syncNames makes the journal's directory and the names in it durable.
func (j *Journal) syncNames() error {
	return errors.Join(j.options.Files.SyncDir(j.options.Dir), j.options.Files.SyncDir(filepath.Dir(j.options.Dir)))
}

// ID tells this journal from all others.
func (j *Journal) ID() uint64 { return j.id }

func (j *Journal) path(f *file) string { return filepath.Join(j.options.Dir, f.name()) }

// Tick is called about once a second. It frees the files that checkpoints have made needless, tries
// again what has found no room, and tidies up a journal that has become idle.
func (j *Journal) Tick() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.confirmOrRelease()
	j.ring.checkpointsFailed = false
	j.startWriter()
	j.startMaintenance()
}

// Close writes what is queued, and waits for the journal's goroutines. The logs must be closed. If
// they have all taken a checkpoint, the next Open has nothing to read.
func (j *Journal) Close() error {
	j.mu.Lock()
	j.waitLocked()
	wasUsable := j.usable
	j.usable, j.closed = false, true
	abandoned := j.queue.takeAll()
	j.mu.Unlock()
	call(abandoned, cmp.Or(j.options.Failure(), errClosed))

	r := &j.ring
	err := r.closeCurrent()
	if err != nil || !wasUsable || j.options.Failure() != nil {
		return cmp.Or(j.options.Fail(err), j.options.Failure())
	}
	r.sealed, r.ready = append(r.sealed, r.ready...), nil
	if !r.retire() && !r.unsaved {
		return nil
	}
	return j.options.Fail(j.store.write(r.nextManifest()))
}

func call(callbacks []func(error), err error) {
	for _, done := range callbacks {
		done(err)
	}
}
