package disk

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/test/internal/segments"
)

// sealBytes is the checksum and format before the CBOR of log.state.
const sealBytes = 5

// checkpoint is the part of log.state that says what is flushed.
type checkpoint struct {
	Segments []struct {
		Info struct {
			Base int64 `cbor:"1,keyasint"`
			Size int   `cbor:"3,keyasint"`
		} `cbor:"1,keyasint"`
	} `cbor:"1,keyasint"`
	FlushesAll bool `cbor:"10,keyasint"`
}

// A tail is the end of a file that has not been synced, and so may be lost.
type tail struct {
	path     string
	from, to int
}

// A Scope says which logs LoseTails acts on.
type Scope bool

const (
	// SyncedLogs are those that sync every write. They can lose only what the journal gives back.
	SyncedLogs Scope = false
	// AllLogs includes the others, which can lose acknowledged records.
	AllLogs Scope = true
)

// LoseTails imitates a power cut on the logs in a data directory: the end of each segment that has not been
// synced is truncated or gets a range of zeros. It returns how many bytes were lost.
func LoseTails(dataDir string, scope Scope, random *rand.Rand) (lost int, err error) {
	journal, err := readJournal(dataDir)
	if err != nil {
		return 0, err
	}
	for _, dir := range Replicas(dataDir) {
		tails, err := unsynced(dir, journal, scope)
		if err != nil {
			return 0, err
		}
		for _, t := range tails {
			from := t.from + random.IntN(t.to-t.from)
			if random.IntN(3) == 0 {
				to := min(t.to, from+4096)
				err, lost = overwrite(t.path, from, make([]byte, to-from)), lost+to-from
			} else {
				err, lost = os.Truncate(t.path, int64(from)), lost+t.to-from
			}
			if err != nil {
				return 0, err
			}
		}
		if len(tails) > 0 && random.IntN(2) == 0 { // it is never synced
			if err := os.RemoveAll(filepath.Join(dir, "epoch.note")); err != nil {
				return 0, err
			}
		}
	}
	return lost, nil
}

// batchSet holds batches by their bytes.
type batchSet map[string]bool

// readJournal returns the batches of which a data directory's journal has a copy. It looks for anything that is
// a valid batch, and so does not depend on the journal's format.
func readJournal(dataDir string) (batchSet, error) {
	const (
		magicAt, magic = 16, 2
		// largestBatch is more than the clients send. It keeps chance bytes from costing a checksum of megabytes.
		largestBatch = 16 << 10
	)
	found := batchSet{}
	for _, path := range Files(JournalDir(dataDir), "*") {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		for ; len(data) > magicAt; data = data[1:] {
			skip := bytes.IndexByte(data[magicAt:], magic)
			if skip < 0 {
				break
			}
			data = data[skip:]
			if b, _, err := batch.Next(data[:min(len(data), largestBatch)]); err == nil && b.ChecksumValid() {
				found[string(b)] = true
			}
		}
	}
	return found, nil
}

// unsynced returns what a log holds after its last checkpoint and after the last batch that may have been synced
// in its segment. In a log that syncs every write, that is any batch of which the journal has no copy. In
// another log, it is a transaction's marker.
func unsynced(dir string, journal batchSet, scope Scope) ([]tail, error) {
	data, err := os.ReadFile(filepath.Join(dir, "log.state"))
	if err != nil || len(data) == 0 && len(segments.Paths(vfs.OS{}, dir)) == 0 {
		return nil, nil // it was being created
	}
	var saved checkpoint
	if len(data) > 0 {
		if err := cbor.Unmarshal(data[min(sealBytes, len(data)):], &saved); err != nil || len(saved.Segments) == 0 {
			return nil, fmt.Errorf("%s has no checkpoint that this program can read: %w", dir, err)
		}
	}
	syncsAll := saved.FlushesAll || len(data) == 0 // only a checkpoint can say that it does not
	if !syncsAll && scope == SyncedLogs {
		return nil, nil
	}
	var base int64
	var flushed int
	if n := len(saved.Segments); n > 0 {
		base, flushed = saved.Segments[n-1].Info.Base, saved.Segments[n-1].Info.Size
	}
	var tails []tail
	for _, path := range segments.Paths(vfs.OS{}, dir) {
		t, first := tail{path: path}, filepath.Join(dir, fmt.Sprintf("%020d.log", base))
		if path < first {
			continue
		} else if path == first {
			t.from = flushed
		}
		err := segments.EachBatch(vfs.OS{}, path, func(b batch.Batch, end int) error {
			if end > t.from && (syncsAll && !journal[string(b)] || !syncsAll && b.Control()) {
				tails, t.from = nil, end
			}
			t.to = end
			return nil
		})
		if err != nil && !errors.Is(err, segments.ErrTorn) {
			return nil, err
		}
		tails = append(tails, t)
	}
	return slices.DeleteFunc(tails, func(t tail) bool { return t.from >= t.to }), nil
}
