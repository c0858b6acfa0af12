package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/storage/internal/filecache"
)

// LogManager is a broker's log directories and the logs in them. Its life is Open, Start, Close.
type LogManager struct {
	options Options
	// files keeps the open files of all directories within their share of the descriptors.
	files *filecache.Cache
	// replay sums up what the logs of all directories would replay after a crash.
	replay             replayTotal
	dirs               []*LogDir
	cleanShutdownEpoch int64
	mover              *mover
	interrupted        interruptedMoves // only Open uses it
	impairmentChanged  notify.Signal

	// lifecycleMu serializes Start and Close, and nothing else takes it.
	lifecycleMu sync.Mutex
	stop        context.CancelFunc // ends the background work; nil before Start
	background  sync.WaitGroup

	// mu guards the names of logs, which are unique across the directories. It is never held across I/O.
	mu sync.Mutex
	// names counts the logs of each directory name, including those that are being created.
	names map[string]int
	// unclaimed holds, by name, the directories of which Open could not tell whether they are logs.
	unclaimed map[string]unclaimedDir
	// unloaded holds the directories of the logs that could not be loaded.
	unloaded map[ID]unclaimedDir
	// unloadable lists the directories that may hold a log and that Open could not load, whether or not their
	// topic IDs are known. It does not change after Open.
	unloadable []foundLog
	// preferredDirs holds, by name, the directories that PreferDir has chosen.
	preferredDirs map[string]*LogDir
	// offlineDirs are those of Options.OfflineDirs that have not been forgotten.
	offlineDirs []DirStatus
	closed      bool
}

// Open locks the log directories and loads their logs, which may repair files. The caller must not
// write to any log before Start.
func Open(options Options) (*LogManager, error) {
	switch {
	case len(options.Dirs) == 0:
		return nil, errors.New("no data directory is configured")
	case options.FS == nil || options.Rand == nil:
		return nil, errors.New("storage needs a file system and a source of random numbers")
	}
	options = options.withDefaults()
	if err := RefuseKafkaDirs(options.FS, options.Dirs...); err != nil {
		return nil, err
	}
	m := &LogManager{
		options: options, files: options.newFileCache(),
		names: map[string]int{}, unclaimed: map[string]unclaimedDir{}, offlineDirs: slices.Clone(options.OfflineDirs),
		mover: newMover(), preferredDirs: map[string]*LogDir{}, unloaded: map[ID]unclaimedDir{},
	}
	err := m.openDirs()
	if err == nil {
		err = m.recoverLogs()
	}
	if err != nil {
		// The journals stop first, since one that ran on would free the entries of the abandoned logs.
		for _, d := range m.dirs {
			_ = d.journal.close() // The next Open meets any failure again.
		}
		for _, l := range m.Logs() {
			l.abandon()
		}
		return nil, errors.Join(err, m.unlockDirs())
	}
	m.recoverMoves()
	return m, nil
}

func (m *LogManager) openDirs() error {
	for i, path := range m.options.Dirs {
		path, err := filepath.Abs(path)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(m.dirs, func(d *LogDir) bool { return d.path == path }) {
			return fmt.Errorf("the data directory %s is listed twice", path)
		}
		d, err := openLogDir(path, &m.options, m.files, &m.replay)
		if err != nil {
			return err
		}
		m.dirs = append(m.dirs, d)
		if i == 0 {
			m.cleanShutdownEpoch = d.cleanShutdownEpoch
		} else if d.cleanShutdownEpoch != m.cleanShutdownEpoch {
			m.cleanShutdownEpoch = 0
		}
	}
	return nil
}

// CleanShutdownEpoch returns the broker epoch that was given to the Close before Open (KIP-966). It
// is 0 unless every directory holds a clean-shutdown marker with the same epoch.
func (m *LogManager) CleanShutdownEpoch() int64 { return m.cleanShutdownEpoch }

// Start durably removes the clean-shutdown markers, and starts the background work.
func (m *LogManager) Start() error {
	m.lifecycleMu.Lock()
	defer m.lifecycleMu.Unlock()
	if m.closed || m.stop != nil {
		return errors.New("the log manager has already been started or closed")
	}
	for _, d := range m.dirs {
		d.journal.started.Store(true)
		_ = d.removeCleanShutdownMarker() // The directory reports its failure, and is not written again.
	}
	if err := m.AllDirsFailed(); err != nil {
		return err
	}
	var ctx context.Context
	ctx, m.stop = context.WithCancel(context.Background())
	scrubRate := newRateLimit(float64(m.options.ScrubBytesPerSecond))
	for _, d := range m.dirs {
		d.start(ctx, scrubRate, &m.impairmentChanged)
	}
	m.mover.start()
	cleaning := newCleanerLimits(&m.options)
	for _, d := range m.dirs {
		m.background.Go(func() { d.runCleaner(ctx, cleaning) })
	}
	m.background.Go(func() {
		for notify.Sleep(ctx, idleAfter, nil) {
			m.files.CloseIdle()
		}
	})
	return nil
}

// Logs returns every log, sorted by path. A log whose topic ID could not be read has a zero one,
// appears empty, and can only be marked as stray or deleted.
func (m *LogManager) Logs() []*Log { return sortedByPath(m.UnsortedLogs()) }

// UnsortedLogs is Logs for a caller that needs no order. With many logs, sorting is most of the cost.
func (m *LogManager) UnsortedLogs() (logs []*Log) {
	m.mu.Lock() // A log that changes directories is then in exactly one.
	defer m.mu.Unlock()
	for _, d := range m.dirs {
		logs = d.appendLogs(logs)
	}
	return logs
}

func sortedByPath(logs []*Log) []*Log {
	slices.SortFunc(logs, func(a, b *Log) int { return cmp.Compare(a.Dir(), b.Dir()) })
	return logs
}

// Usage measures the file system of each log directory.
func (m *LogManager) Usage() []DirUsage {
	usage := make([]DirUsage, len(m.dirs))
	for i, d := range m.dirs {
		usage[i] = d.usage()
	}
	return usage
}

// Close stops the background work, checkpoints every log and unlocks the directories. If Start was
// called and brokerEpoch is positive, it leaves a clean-shutdown marker in each that has not failed.
func (m *LogManager) Close(brokerEpoch int64) error {
	m.lifecycleMu.Lock()
	defer m.lifecycleMu.Unlock()
	if m.closed {
		return nil
	}
	m.mu.Lock()
	m.closed = true
	m.mu.Unlock()
	m.mover.close()
	if m.stop != nil {
		m.stop()
		m.background.Wait()
	} else {
		brokerEpoch = 0
	}
	return errors.Join(m.closeDirs(brokerEpoch), m.unlockDirs())
}

func (m *LogManager) unlockDirs() (err error) {
	for _, d := range m.dirs {
		err = errors.Join(err, d.unlock())
	}
	return err
}

// closeDirs closes the logs of every directory. With a positive brokerEpoch, it leaves a clean-shutdown
// marker in each directory that has closed all of its logs. A failure from before the call has been
// reported already, and is returned only if no directory was left.
func (m *LogManager) closeDirs(brokerEpoch int64) error {
	noneLeft := m.AllDirsFailed()
	results := make(chan error, len(m.dirs))
	for _, d := range m.dirs {
		go func() {
			failedBefore := d.Failure() != nil
			err := d.closeLogsOnce()
			if failedBefore {
				err = nil
			} else if err == nil && brokerEpoch > 0 && !m.holdsUnrecoveredLog(d) {
				err = d.writeCleanShutdownMarker(brokerEpoch)
			}
			results <- err
		}()
	}
	errs := []error{noneLeft}
	for range m.dirs {
		errs = append(errs, <-results)
	}
	return errors.Join(errs...)
}
