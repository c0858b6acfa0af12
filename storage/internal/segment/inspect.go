package segment

import "path/filepath"

// OpenAsCommitted is Open for a reader that must change nothing. If saved describes a cleaned segment
// whose files are not renamed into place yet, it reads them under their temporary names.
func OpenAsCommitted(shared *Shared, dir string, saved Checkpoint) *Segment {
	cleaned := CleanedSuffix(saved.Info.Rewrites)
	if _, err := shared.Files.Size(filepath.Join(dir, Name(saved.Info.BaseOffset, LogSuffix+cleaned))); err != nil {
		cleaned = ""
	}
	return open(shared, dir, saved, cleaned)
}

// IndexesIntact compares the index files with their saved checksums, and repairs nothing.
func (s *Segment) IndexesIntact() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	offsets, _ := s.indexer.offsets.intact()
	times, _ := s.indexer.times.intact()
	return offsets && times
}

// Check returns ErrTxnIndexCorrupt if the file does not hold what was saved.
func (x *TxnIndex) Check() error {
	_, err := x.load()
	return err
}

// Extend lets the scan go on past the known batches, to the end of the file.
func (c *Scanner) Extend(fileSize int64) { c.info.Size, c.info.NextOffset = fileSize, 0 }
