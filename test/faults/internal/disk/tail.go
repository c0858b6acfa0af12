package disk

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/ikada-io/ikada/internal/batch"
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

// A tail is the end of a file that has not been flushed, and so may be lost.
type tail struct {
	path     string
	from, to int
}

// LoseTails simulates a power cut on each log in a data directory. After the last checkpoint and the last
// abort marker, each file is truncated or gets a range of zeros. Logs that flush every write are left alone.
// It returns how many bytes were lost.
func LoseTails(dataDir string, random *rand.Rand) (lost int, err error) {
	for _, dir := range Replicas(dataDir) {
		tails, err := unflushed(dir)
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

func unflushed(dir string) ([]tail, error) {
	data, err := os.ReadFile(filepath.Join(dir, "log.state"))
	if err != nil || len(data) == 0 && len(segments(dir)) == 0 {
		return nil, nil // it was being created
	}
	var saved checkpoint
	if len(data) > 0 {
		if err := cbor.Unmarshal(data[min(sealBytes, len(data)):], &saved); err != nil || len(saved.Segments) == 0 {
			return nil, fmt.Errorf("%s has no checkpoint that this program can read: %w", dir, err)
		}
	}
	if saved.FlushesAll {
		return nil, nil
	}
	var base int64
	var flushed int
	if n := len(saved.Segments); n > 0 {
		base, flushed = saved.Segments[n-1].Info.Base, saved.Segments[n-1].Info.Size
	}
	var tails []tail
	for _, path := range segments(dir) {
		t, first := tail{path: path}, filepath.Join(dir, fmt.Sprintf("%020d.log", base))
		if path < first {
			continue
		} else if path == first {
			t.from = flushed
		}
		err := eachBatch(path, func(b batch.Batch, end int) error {
			if marker, ok := b.Marker(); ok && !marker.Commit {
				tails, t.from = nil, max(t.from, end)
			}
			t.to = end
			return nil
		})
		if err != nil && !errors.Is(err, errTorn) {
			return nil, err
		}
		tails = append(tails, t)
	}
	return slices.DeleteFunc(tails, func(t tail) bool { return t.from >= t.to }), nil
}
