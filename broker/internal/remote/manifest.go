package remote

import (
	"errors"
	"fmt"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/metadata"
)

const (
	// pageSegments is how many segments a full page lists.
	pageSegments = 128
	// maxManifestBytes has room for the pages of about 90 million segments.
	maxManifestBytes = 64 << 20
	// maxChunkBytes is above the largest request that a broker takes, and so above any batch.
	maxChunkBytes = 1<<31 - 1
)

// manifest is the format of both a manifest and a page, which has only a name and segments. It is immutable once stored.
//
// The segments of the pages, followed by its own, are in order of End. Only a tail segment may overlap others.
type manifest struct {
	// Name is that of the object, which shows it if a store returns another.
	Name string `cbor:"1,keyasint"`
	// Log is the record that was to be committed with the manifest. It is for readers that do not have that metadata.
	Log      metadata.RemoteLog `cbor:"2,keyasint,omitzero"`
	Pages    []page             `cbor:"3,keyasint,omitempty"`
	Segments []segment          `cbor:"4,keyasint,omitempty"`
}

// page sums up the segments that a page lists, so that most questions need not load it.
type page struct {
	_    struct{} `cbor:",toarray"`
	Name string
	// Base is the lowest of the segments' and End the highest.
	Base, End int64
	Count     int
	// Bytes and MaxTimestamp leave the tail segments out.
	Bytes, MaxTimestamp int64
}

// segment is an object with the batches from Base on that end at or before End.
type segment struct {
	_         struct{} `cbor:",toarray"`
	Name      string
	Base, End int64
	// Tail means that the batches were not yet stable, so the chunks do not list the aborted transactions.
	Tail bool
	// UploadedAt is in Unix milliseconds. It stands for the age of records without timestamps.
	UploadedAt int64
	Chunks     []chunk
}

// chunk is a part of a segment's object: whole batches, followed by their aborted transactions in CBOR if there are any.
type chunk struct {
	_ struct{} `cbor:",toarray"`
	// End is the offset after the last batch.
	End                     int64
	BatchBytes, AbortedSize int64
	MaxTimestamp            int64
	// CRC is the CRC-32C of the whole chunk. The batches' own do not cover their offsets.
	CRC uint32
}

func (c chunk) size() int64 { return c.BatchBytes + c.AbortedSize }

// position returns where a chunk begins in the object. That of len(s.Chunks) is the object's size.
func (s segment) position(index int) (position int64) {
	for _, c := range s.Chunks[:index] {
		position += c.size()
	}
	return position
}

func (s segment) size() int64 { return s.position(len(s.Chunks)) }

func (s segment) maxTimestamp() int64 {
	largest := int64(-1)
	for _, c := range s.Chunks {
		largest = max(largest, c.MaxTimestamp)
	}
	return largest
}

// retentionTime is the time from which retention.ms counts.
func (s segment) retentionTime() int64 {
	if timestamp := s.maxTimestamp(); timestamp >= 0 {
		return timestamp
	}
	return s.UploadedAt
}

// summarize describes a page that lists segments, of which there is at least one.
func summarize(name string, segments []segment) page {
	p := page{Name: name, Base: segments[0].Base, End: segments[len(segments)-1].End, Count: len(segments), MaxTimestamp: -1}
	for _, s := range segments {
		if p.Base = min(p.Base, s.Base); !s.Tail {
			p.Bytes, p.MaxTimestamp = p.Bytes+s.size(), max(p.MaxTimestamp, s.maxTimestamp())
		}
	}
	return p
}

// decodeManifest reads the manifest or page of the given name. Whoever can write to a store can make its checksums
// match, so it also checks all that readers rely on.
func decodeManifest(name string, data []byte) (*manifest, error) {
	m := new(manifest)
	if err := frame.Open(data, m); errors.Is(err, frame.ErrNewer) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if m.Name != name {
		return nil, fmt.Errorf("%w: it has the contents of %.100q", ErrDamaged, m.Name)
	}
	if !m.isWellFormed() {
		return nil, fmt.Errorf("%w: its list of segments is not valid", ErrDamaged)
	}
	return m, nil
}

func (m *manifest) isWellFormed() bool {
	var end int64
	for _, p := range m.Pages {
		if !isName(p.Name, pageSuffix) || p.Base < 0 || p.Base >= p.End || p.End <= end || p.Count < 1 || p.Bytes < 0 {
			return false
		}
		end = p.End
	}
	for _, s := range m.Segments {
		if !s.isWellFormed() || s.End <= end {
			return false
		}
		end = s.End
	}
	c := m.Log.Copy
	return 0 <= c.Start && c.Start <= c.End && c.End <= c.TailEnd
}

func (s segment) isWellFormed() bool {
	end := s.Base
	for _, c := range s.Chunks {
		if c.End <= end || c.BatchBytes < 1 || c.AbortedSize < 0 || c.BatchBytes > maxChunkBytes || c.AbortedSize > maxChunkBytes-c.BatchBytes {
			return false
		}
		end = c.End
	}
	return isName(s.Name, segmentSuffix) && 0 <= s.Base && s.Base < s.End && s.End <= end
}
