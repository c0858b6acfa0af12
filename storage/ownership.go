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

// A data directory may hold things that Ikada did not make, and those are never changed. A name
// such as orders-0 proves nothing: a directory is a log only if it holds a file that Ikada alone writes.

// displacedDir holds the logs whose own names were taken by something else.
const displacedDir = "__partitions"

// displacedName is the nth directory to try for such a log, counting from 1.
func displacedName(n int) string {
	if n == 1 {
		return displacedDir
	}
	return displacedDir + "." + strconv.Itoa(n)
}

func isDisplacedName(name string) bool {
	n, err := strconv.Atoi(strings.TrimPrefix(name, displacedDir+"."))
	return name == displacedDir || err == nil && name == displacedName(n)
}

// subdirectory is a directory in a place where a log could be.
type subdirectory struct {
	path   string
	isLink bool
}

func subdirectories(files vfs.FS, dataDir string) (found []subdirectory, err error) {
	entries, err := files.List(dataDir)
	for _, entry := range entries {
		path := filepath.Join(dataDir, entry.Name)
		switch {
		case !entry.IsDir:
		case isDisplacedName(entry.Name):
			displaced, listErr := subdirectories(files, path)
			found, err = append(found, displaced...), errors.Join(err, listErr)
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
		return suffix == segment.ProducersSuffix || segment.IsDraft(suffix)
	}
	return slices.Contains([]string{stateFile, stateFile + ".tmp", stateFile + deletedEnding, stateFile + strayEnding, epochFile}, name)
}

func kafkaWritesToo(name string) bool {
	_, suffix, ok := segment.ParseName(name)
	return ok && segment.IsKafkaSuffix(suffix) || name == identityFile || name == identityFile+".tmp"
}

// dirKind says what a directory with the name of a partition is.
type dirKind int

const (
	foreignDir dirKind = iota
	logDir
	// remnantDir may be a log that a power cut left half made, or that has lost files. It may as
	// well be someone else's, so it is left alone until its partition is created here.
	remnantDir
	// deletedDir and strayDir are logs that were deleted or set aside where they lay.
	deletedDir
	strayDir
)

func classify(files vfs.FS, dir string) (dirKind, error) {
	if _, err := files.Size(filepath.Join(dir, stateFile)); !errors.Is(err, fs.ErrNotExist) {
		return logDir, err
	}
	switch c, err := readContents(files, dir); {
	case err != nil:
		return foreignDir, err
	case slices.Contains(c.own, stateFile+deletedEnding):
		return deletedDir, nil
	case slices.Contains(c.own, stateFile+strayEnding):
		return strayDir, nil
	case slices.ContainsFunc(c.own, onlyIkadaWrites):
		return logDir, nil
	case c.others == 0:
		return remnantDir, nil
	}
	return foreignDir, nil
}

// isAlias reports whether a link leads to a directory that is found under its own name as well.
func (s *Store) isAlias(link string) bool {
	target, err := filepath.EvalSymlinks(link)
	_, isPartition := parseDirName(filepath.Base(target))
	return err == nil && isPartition && slices.ContainsFunc(s.dirs, func(dir *dataDir) bool {
		path, err := filepath.EvalSymlinks(dir.path)
		return err == nil && path == dataDirOf(target)
	})
}

// dataDirOf is the data directory that holds a log's directory.
func dataDirOf(logDir string) string {
	parent := filepath.Dir(logDir)
	if isDisplacedName(filepath.Base(parent)) {
		return filepath.Dir(parent)
	}
	return parent
}
