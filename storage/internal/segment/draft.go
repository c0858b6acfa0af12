package segment

import "path/filepath"

// Draft starts the segment that will replace first and those after it, under temporary names.
func Draft(env *Env, dir string, first Info) (*Segment, error) {
	saved := Blank(first.Base)
	saved.Info.Generation, saved.Info.HasProducers = first.Generation+1, first.HasProducers
	draft := open(env, dir, saved, DraftSuffix(saved.Info.Generation))
	draft.indexer.unsaved = true
	return draft, draft.CreateFile()
}

// Finish makes a draft's contents durable and describes it. It keeps the age of what it replaces.
func (s *Segment) Finish(firstWrite, lastWrite int64) (Saved, error) {
	saved, _, err := s.Save()
	if err != nil {
		return Saved{}, err
	}
	if err := s.Sync(); err != nil {
		return Saved{}, err
	}
	saved.Info.FirstWrite, saved.Info.LastWrite = firstWrite, lastWrite
	return saved, s.SyncIndexes(saved.Indexes)
}

// Install moves a finished draft over the retired segment of the same base, and opens it there.
func (s *Segment) Install(saved Saved) (*Segment, error) {
	s.Retire()
	installed := Open(s.env, filepath.Dir(s.log.Path()), saved)
	installed.trusted, installed.indexer.checked = s.trusted, true
	targets := installed.handles()
	for i, h := range s.handles() {
		if err := s.env.Files.Rename(h.Path(), targets[i].Path()); err != nil {
			return nil, err
		}
	}
	if saved.Aborts.Size == 0 {
		return installed, s.env.Files.Remove(installed.aborts.path)
	}
	return installed, s.env.Files.Rename(s.aborts.path, installed.aborts.path)
}
