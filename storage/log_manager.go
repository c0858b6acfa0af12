package storage

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/storage/internal/filecache"
)

// parallelSyncs lets the file system commit many logs' syncs together.
const parallelSyncs = 32

// LogManager is a broker's data directories and the logs in them.
type LogManager struct {
	options    Options
	files      *filecache.Cache
	dirs       []*LogDir
	cleanEpoch int64

	awake     atomic.Pointer[Log] // a stack of the logs that the caretaker has yet to hear of
	attention chan struct{}       // a log cannot wait for the caretaker's next round
	trashed   chan struct{}

	mu   sync.Mutex
	logs map[string]*Log // by directory
	// names counts the logs of each directory name, those being created included.
	names map[string]int
	// unclaimed holds, by name, the directories that Open could not tell from foreign ones.
	unclaimed  map[string]unclaimedDir
	trash      []string
	stop       context.CancelFunc // set by Begin
	closed     bool
	background sync.WaitGroup
}

// Open locks the data directories and recovers their logs, which may repair files. The caller writes
// nothing before Begin.
func Open(options Options) (*LogManager, error) {
	if len(options.Dirs) == 0 {
		return nil, errors.New("no data directory is configured")
	}
	options = options.withDefaults()
	if err := RefuseKafkaDirs(options.FS, options.Dirs...); err != nil {
		return nil, err
	}
	s := &LogManager{
		options: options, files: filecache.New(options.FS, options.maxOpenFiles), logs: map[string]*Log{},
		names: map[string]int{}, unclaimed: map[string]unclaimedDir{},
		attention: make(chan struct{}, 1), trashed: make(chan struct{}, 1),
	}
	err := s.openDirs()
	if err == nil {
		err = s.openLogs()
	}
	if err != nil {
		for _, l := range s.logs {
			l.shut()
		}
		return nil, errors.Join(err, s.unlockDirs())
	}
	return s, nil
}

// CleanShutdownEpoch is the broker epoch given to the Close before Open, or 0 if any directory lacks its mark.
func (m *LogManager) CleanShutdownEpoch() int64 { return m.cleanEpoch }

// Start durably removes the marks of a clean stop, and starts the background work.
func (m *LogManager) Start() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed || m.stop != nil {
		return errors.New("the store has already begun or is closed")
	}
	for _, dir := range m.dirs {
		if err := m.unmarkClean(dir); err != nil {
			return dir.fail(err)
		}
	}
	var ctx context.Context
	ctx, m.stop = context.WithCancel(context.Background())
	for _, work := range []func(context.Context){m.takeCare, m.enforceRetention, m.clean, m.scrub, m.emptyTrash} {
		m.background.Go(func() { work(ctx) })
	}
	return nil
}

// Logs returns every log, in order of directory, so that a simulated run repeats. A log whose topic
// ID could not be read has a zero one, appears empty, and can only be set aside or deleted.
func (m *LogManager) Logs() []*Log {
	m.mu.Lock()
	logs := slices.Collect(maps.Values(m.logs))
	m.mu.Unlock()
	slices.SortFunc(logs, func(a, b *Log) int { return cmp.Compare(a.dir, b.dir) })
	return logs
}

// Close flushes every log and unlocks the directories. After Begin, and if nothing has failed, a
// positive cleanEpoch is left for CleanEpoch to find.
func (m *LogManager) Close(cleanEpoch int64) error {
	m.mu.Lock()
	stop, closed := m.stop, m.closed
	m.closed = true
	m.mu.Unlock()
	if closed {
		return nil
	}
	if stop != nil {
		stop()
		m.background.Wait()
	}

	for _, dir := range m.dirs {
		dir.flushes.Wait()
		dir.startOffsets.Wait()
	}
	var closing errgroup.Group
	closing.SetLimit(parallelSyncs)
	for _, l := range m.Logs() {
		closing.Go(l.close)
	}
	err := closing.Wait()
	if err == nil {
		err = m.failed()
	}
	for _, dir := range m.dirs {
		if err == nil && stop != nil && cleanEpoch > 0 {
			err = m.markClean(dir, cleanEpoch)
		}
	}
	return errors.Join(err, m.unlockDirs())
}

// failed returns the failure of the first log directory that has one.
func (m *LogManager) failed() error {
	for _, dir := range m.dirs {
		if err := dir.Failure(); err != nil {
			return err
		}
	}
	return nil
}

// LogDirs returns the log directories in the order of Options.Dirs.
func (m *LogManager) LogDirs() []*LogDir { return slices.Clone(m.dirs) }

func (m *LogManager) now() int64 { return m.options.now().UnixMilli() }
