package link

import (
	"bufio"
	"encoding/json"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/operations/records"
	"github.com/ikada-io/ikada/internal/vfs"
)

// recordFile is a private file of records in JSON. It appears whole or not at all, and only if it gets a record.
type recordFile struct {
	path     string
	pending  *renameio.PendingFile
	buffered *bufio.Writer
	encoder  *json.Encoder
}

func (f *recordFile) add(record *kgo.Record) (err error) {
	if dir := filepath.Dir(f.path); f.pending == nil {
		if err := vfs.EnsureDir(vfs.OS{}, dir); err != nil {
			return err
		}
		if f.pending, err = renameio.NewPendingFile(f.path, renameio.WithTempDir(dir), renameio.WithPermissions(0o600)); err != nil {
			return err
		}
		f.buffered = bufio.NewWriter(f.pending)
		f.encoder = output.NewJSONEncoder(f.buffered)
	}
	return f.encoder.Encode(records.ToJSON(record))
}

// commit makes the file durable.
func (f *recordFile) commit() error {
	if f.pending == nil {
		return nil
	}
	if err := f.buffered.Flush(); err != nil {
		return err
	}
	if err := f.pending.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return vfs.OS{}.SyncDir(filepath.Dir(f.path))
}

// discard removes what has been written, unless that has been committed.
func (f *recordFile) discard() {
	if f.pending != nil {
		_ = f.pending.Cleanup()
	}
}
