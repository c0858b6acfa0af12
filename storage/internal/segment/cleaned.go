package segment

import "path/filepath"

// NewCleaned starts the segment that will replace first and those after it, under temporary names.
func NewCleaned(shared *Shared, dir string, first Info) (*Segment, error) {
	saved := Empty(first.BaseOffset)
	saved.Info.Rewrites, saved.Info.HasProducers = first.Rewrites+1, first.HasProducers
	cleaned := open(shared, dir, saved, CleanedSuffix(saved.Info.Rewrites))
	cleaned.indexer.unsaved = true
	return cleaned, cleaned.CreateFile()
}

// Finish makes a draft's contents durable and describes it. It keeps the age of what it replaces.
func (s *Segment) Finish(firstWrite, lastWrite int64) (Checkpoint, error) {
	saved, _, err := s.Save()
	if err != nil {
		return Checkpoint{}, err
	}
	if err := s.Sync(); err != nil {
		return Checkpoint{}, err
	}
	saved.Info.FirstWrite, saved.Info.LastWrite = firstWrite, lastWrite
	return saved, s.SyncIndexes(saved.Indexes)
}

// Install moves a finished draft over the retired segment of the same base, and opens it there.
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
		return installed, s.shared.Files.Remove(installed.txnIndex.path)
	}
	return installed, s.shared.Files.Rename(s.txnIndex.path, installed.txnIndex.path)
}
