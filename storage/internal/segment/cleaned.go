package segment

import (
	"errors"
	"path/filepath"
)

// NewCleaned creates the segment that compaction will put in the place of first and of those merged
// with it. Its files have temporary names until Install.
func NewCleaned(shared *Shared, dir string, first Info) (*Segment, error) {
	saved := Empty(first.BaseOffset)
	saved.Info.Rewrites, saved.Info.HasProducers = first.Rewrites+1, first.HasProducers
	cleaned := open(shared, dir, saved, CleanedSuffix(saved.Info.Rewrites))
	cleaned.indexer.unsaved = true
	return cleaned, cleaned.CreateFile()
}

// Finish makes a cleaned segment durable, and describes it. The times are those of the segments that
// it replaces, so that compaction does not reset their age.
func (s *Segment) Finish(firstWrite, lastWrite int64) (Checkpoint, error) {
	saved, _, err := s.Save()
	if err != nil {
		return Checkpoint{}, err
	}
	// Install renames the index files, so even empty ones must exist.
	if err := errors.Join(s.indexer.fitFiles(), s.Sync()); err != nil {
		return Checkpoint{}, err
	}
	saved.Info.FirstWrite, saved.Info.LastWrite = firstWrite, lastWrite
	return saved, s.SyncIndexes(saved.Indexes)
}

// Install renames a finished cleaned segment's files over those of the retired segment with the same
// base offset, and returns the segment under its final names.
func (s *Segment) Install(saved Checkpoint) (*Segment, error) {
	s.Retire()
	installed := Open(s.shared, filepath.Dir(s.log.Path()), saved)
	installed.verified, installed.indexer.checked = s.verified, true
	targets := installed.handles()
	for i, h := range s.handles() {
		if err := s.shared.Files.Rename(h.Path(), targets[i].Path()); err != nil {
			return nil, err
		}
	}
	if saved.TxnIndex.Size == 0 {
		return installed, s.shared.Files.Remove(installed.txnIndex.path())
	}
	return installed, s.shared.Files.Rename(s.txnIndex.path(), installed.txnIndex.path())
}
