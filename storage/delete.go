package storage

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/vfs"
)

// As in Kafka, the directory of a log that is taken out of use gets one of these suffixes.
const (
	deletedSuffix = "-delete"
	straySuffix   = "-stray"
)

// Delete durably takes logs out of use. Their files are removed in the background. A log whose directory
// has failed is only closed, and the next Open finds it again.
func (m *LogManager) Delete(logs ...*Log) error {
	renamed, err := m.renameLogs(logs, deletedSuffix)
	for _, r := range renamed {
		r.log.LogDir().deleter.add(r.path)
	}
	return err
}

// MarkStray durably takes a log out of use but keeps its files, in a directory that ends in -stray.
// A log that was never loaded stays as it is while a journal holds entries that may be its records. It can
// be marked after an Open that has loaded it.
func (m *LogManager) MarkStray(l *Log) error {
	if l.unloaded != nil && slices.ContainsFunc(m.dirs, func(d *LogDir) bool { return d.journal.holdsEntries() }) {
		m.options.Logger.Warn("a stray log keeps its name until a start can load it, because the journal may hold its latest records",
			zap.String("dir", l.Dir()))
		m.putBackUnloaded(l)
		return nil
	}
	// The files must be complete without the journal. A failure is that of the directory, and is returned below.
	_ = l.leaveJournal()
	_, err := m.renameLogs([]*Log{l}, straySuffix)
	return err
}

// Ignore takes a log out of use until the next Open, and leaves its directory as it is.
func (m *LogManager) Ignore(l *Log) {
	l.abandon()
	m.forget(l)
}

// renamedLog is a closed log, and the path at which its files are now.
type renamedLog struct {
	log  *Log
	path string
}

// renameLogs closes the logs and gives them the suffix. It syncs each directory that this changes
// once, however many logs were in it. An error is the failure of one of their log directories, and does
// not keep the logs of the others from being renamed.
func (m *LogManager) renameLogs(logs []*Log, suffix string) (renamed []renamedLog, err error) {
	changed := map[string]*LogDir{}
	for _, l := range logs {
		if l.LogDir().Failure() != nil || !l.abandon() {
			continue
		}
		if path, changedDir, err := l.LogDir().renameLog(subdirectory{l.Dir(), l.linked}, stateFile, suffix); l.fail(err) == nil {
			renamed, changed[changedDir] = append(renamed, renamedLog{l, path}), l.LogDir()
		}
	}
	for _, path := range slices.Sorted(maps.Keys(changed)) {
		_ = changed[path].fail(m.files.SyncDir(path)) // The failure is collected below.
	}
	journalDeletions(renamed)
	for _, l := range logs {
		m.Ignore(l)
		err = cmp.Or(err, l.LogDir().Failure())
	}
	return slices.DeleteFunc(renamed, func(r renamedLog) bool { return r.log.LogDir().Failure() != nil }), err
}

// renameLog gives the suffix to a log's directory. It returns the log's new path, and the directory
// that must be synced. A directory that is a link, that holds someone else's files, or whose longer
// name does not fit, stays where it is, and its state file becomes log.state with the suffix instead.
func (d *LogDir) renameLog(dir subdirectory, state, suffix string) (path, changedDir string, err error) {
	files := logFiles{dir.path, d.shared}
	c, err := readContents(d.files, files.dir)
	if err != nil {
		return "", "", err
	}
	if !dir.isLink && c.others == 0 {
		// The name is shortened to stay within the 255 bytes that most file systems allow.
		parent := filepath.Dir(files.dir)
		path = filepath.Join(parent, fmt.Sprintf("%.230s.%016x%s", filepath.Base(files.dir), d.options.Rand.Uint64(), suffix))
		if err := d.files.Rename(files.dir, path); !vfs.IsOutOfSpace(err) && !errors.Is(err, syscall.ENAMETOOLONG) {
			return path, parent, err
		}
	}
	err = ensureFile(d.files, files.path(state))
	return files.dir, files.dir, errors.Join(err, d.files.Rename(files.path(state), files.path(stateFile+suffix)))
}

// hasRenamedSuffix recognizes exactly the names that renameLog gives, so that an operator's own
// directory, such as do-not-delete, is never taken for one.
func hasRenamedSuffix(name, suffix string) bool {
	token, ok := strings.CutSuffix(filepath.Ext(name), suffix)
	return ok && len(token) == len(".")+16 && strings.Trim(token, "0123456789abcdef") == "."
}
