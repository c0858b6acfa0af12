// Package segments reads a replica's files without the help of package storage, so that a test can check it.
package segments

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/test/internal/history"
)

// Entries reads what a replica's directory holds below an offset.
func Entries(files vfs.FS, dir string, below int64) ([]history.Entry, error) {
	var entries []history.Entry
	open := map[int64][]int{} // each producer's entries since its last marker
	for _, path := range Paths(files, dir) {
		err := EachBatch(files, path, func(b batch.Batch, _ int) error {
			if !b.ChecksumValid() {
				return errors.New("the checksum does not match")
			}
			if b.BaseOffset() >= below {
				return nil
			}
			if marker, ok := b.Marker(); ok {
				for _, i := range open[b.ProducerID()] {
					entries[i].Hidden = !marker.Commit
				}
				delete(open, b.ProducerID())
			}
			// A segment's first batch may repeat records from the end of the one before.
			var from int64
			first := len(entries)
			if first > 0 {
				from = entries[first-1].Offset + 1
			}
			var err error
			entries, err = AppendEntries(entries, b, from)
			for i := first; i < len(entries) && b.Transactional() && !b.Control(); i++ {
				open[b.ProducerID()] = append(open[b.ProducerID()], i)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// Paths lists a replica's segment files, oldest first.
func Paths(files vfs.FS, dir string) (paths []string) {
	entries, _ := files.List(dir) // A missing directory holds nothing.
	for _, entry := range entries {
		if filepath.Ext(entry.Name) == ".log" {
			paths = append(paths, filepath.Join(dir, entry.Name))
		}
	}
	return paths
}

// ErrTorn means that a segment does not end with a whole batch.
var ErrTorn = errors.New("no whole batch")

// EachBatch gives visit each batch of a segment, and the position after it.
func EachBatch(files vfs.FS, path string, visit func(b batch.Batch, end int) error) error {
	data, err := files.ReadAll(path)
	if err != nil {
		return err
	}
	for position := 0; position < len(data); {
		b, _, err := batch.Next(data[position:])
		if err != nil {
			err = fmt.Errorf("%w: %w", ErrTorn, err)
		} else {
			err = visit(b, position+len(b))
		}
		if err != nil {
			return fmt.Errorf("%s at byte %d: %w", path, position, err)
		}
		position += len(b)
	}
	return nil
}
