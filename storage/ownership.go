package storage

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// This file decides what in a log directory is Ikada's. Anything else is never changed. A name such
// as orders-0 proves nothing: a directory is a log only if it holds a file that only Ikada writes.

// fallbackDir is a directory within a log directory. It holds the logs whose usual path was taken by
// something else.
const fallbackDir = "__partitions"

// fallbackDirName returns the name of the nth fallback directory to try, counting from 1.
func fallbackDirName(n int) string {
	if n == 1 {
		return fallbackDir
	}
	return fallbackDir + "." + strconv.Itoa(n)
}

// isFallbackDirName is false for __partitions.-1, which is a partition of the topic "__partitions.".
func isFallbackDirName(name string) bool {
	n, err := strconv.Atoi(strings.TrimPrefix(name, fallbackDir+"."))
	return name == fallbackDir || err == nil && n > 1 && name == fallbackDirName(n)
}

// subdirectory is a directory in a place where a log could be.
type subdirectory struct {
	path   string
	isLink bool
}

// subdirectories lists the directories in a log directory and in its fallback directories.
func subdirectories(files vfs.FS, logDir string) (found []subdirectory, err error) {
	entries, err := files.List(logDir)
	for _, entry := range entries {
		path := filepath.Join(logDir, entry.Name)
		switch {
		case !entry.IsDir:
		case isFallbackDirName(entry.Name):
			nested, listErr := subdirectories(files, path)
			found, err = append(found, nested...), errors.Join(err, listErr)
		default:
			found = append(found, subdirectory{path, entry.IsLink})
		}
	}
	return found, err
}

// contents sorts the entries of a directory by who may have made them.
type contents struct {
	// own are the files with names that Ikada gives, and others counts the remaining entries.
	own    []string
	others int
}

func readContents(files vfs.FS, dir string) (c contents, err error) {
	entries, err := files.List(dir)
	for _, entry := range entries {
		if !entry.IsDir && !entry.IsLink && (onlyIkadaWrites(entry.Name) || kafkaWritesToo(entry.Name)) {
			c.own = append(c.own, entry.Name)
		} else {
			c.others++
		}
	}
	return c, err
}

func onlyIkadaWrites(name string) bool {
	if _, suffix, ok := segment.ParseName(name); ok {
		return suffix == segment.ProducersSuffix || segment.IsCleanedSuffix(suffix) || segment.IsCorruptSuffix(suffix)
	}
	return slices.Contains([]string{stateFile, stateFile + vfs.TemporarySuffix, stateFile + deletedSuffix, stateFile + straySuffix, epochFile, flushFile}, name) ||
		isMovedMarker(name)
}

func kafkaWritesToo(name string) bool {
	_, suffix, ok := segment.ParseName(name)
	return ok && segment.IsKafkaSuffix(suffix) || name == partitionMetadataFile || name == partitionMetadataFile+vfs.TemporarySuffix
}

// dirKind says what a directory with the name of a partition is.
type dirKind int

const (
	// foreignDir is someone else's.
	foreignDir dirKind = iota
	// partitionDir is a log.
	partitionDir
	// incompleteDir may be a log that a power cut left half made, or that has lost files. It may as
	// well be someone else's, so it is left alone until its partition is created here.
	incompleteDir
	// deletedDir and strayDir are logs that were deleted or marked as stray without being renamed.
	deletedDir
	strayDir
	// movedDir is what a log has left behind in moving to another log directory.
	movedDir
)

// classify determines a directory's kind from the names of its files.
func classify(files vfs.FS, dir string) (dirKind, error) {
	if _, err := files.Size(filepath.Join(dir, stateFile)); !errors.Is(err, fs.ErrNotExist) {
		return partitionDir, err
	}
	switch c, err := readContents(files, dir); {
	case err != nil:
		return foreignDir, err
	case slices.Contains(c.own, stateFile+deletedSuffix):
		return deletedDir, nil
	case slices.Contains(c.own, stateFile+straySuffix):
		return strayDir, nil
	case slices.ContainsFunc(c.own, isMovedMarker):
		return movedDir, nil
	case slices.ContainsFunc(c.own, onlyIkadaWrites):
		return partitionDir, nil
	case c.others == 0:
		return incompleteDir, nil
	}
	return foreignDir, nil
}

// isAlias reports whether a link leads to a directory that is found under its own name as well.
func (m *LogManager) isAlias(link string) bool {
	target, err := m.files.RealPath(link)
	_, isPartition := parseDirName(filepath.Base(target))
	return err == nil && isPartition && slices.ContainsFunc(m.dirs, func(dir *LogDir) bool {
		path, err := m.files.RealPath(dir.path)
		return err == nil && path == logDirOf(target)
	})
}

// logDirOf returns the log directory that holds a partition's directory.
func logDirOf(partition string) string {
	parent := filepath.Dir(partition)
	if isFallbackDirName(filepath.Base(parent)) {
		return filepath.Dir(parent)
	}
	return parent
}

// OwnPaths lists what Ikada has made directly in the log directories: their own files, the logs,
// and the logs that are stray or being deleted, which it knows by their log.state.
func (m *LogManager) OwnPaths() (paths []string) {
	open := map[string]bool{}
	for _, l := range m.Logs() {
		open[l.Dir()] = true
	}
	for _, d := range m.dirs {
		paths = append(paths, filepath.Join(d.path, lockFile), filepath.Join(d.path, cleanShutdownFile), filepath.Join(d.path, journalDir))
		entries, _ := m.files.List(d.path) // Open has listed the directory, and reported any failure.
		for _, entry := range entries {
			path := filepath.Join(d.path, entry.Name)
			if open[path] {
				paths = append(paths, path)
			} else if _, err := m.files.Size(filepath.Join(path, stateFile)); err == nil {
				paths = append(paths, path)
			}
		}
	}
	return paths
}
