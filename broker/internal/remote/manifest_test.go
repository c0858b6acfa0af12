package remote

import (
	"cmp"
	"hash/crc32"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/testutil/golden"
	"github.com/ikada-io/ikada/storage"
)

func TestTheShapesOfObjectsAndMessagesAreFrozen(t *testing.T) {
	golden.Shapes(t, map[string]any{"manifest": manifest{}, "aborted": []storage.AbortedRange{}, "owner": Owner{}, "status": Status{}})
}

// pagedManifest is an editor whose pages are in memory. objects has every name that has not been called unneeded.
type pagedManifest struct {
	editor
	t       require.TestingT
	pages   map[string][]byte
	objects map[string]bool
	names   uint64
	loads   int
}

func newPagedManifest(t require.TestingT) *pagedManifest {
	m := &pagedManifest{t: t, pages: map[string][]byte{}, objects: map[string]bool{}}
	m.load = func(p page) ([]segment, error) {
		m.loads++
		listed, err := decodeManifest(p.Name, m.pages[p.Name])
		require.NoError(t, err)
		require.Equal(t, summarize(p.Name, listed.Segments), p)
		return listed.Segments, nil
	}
	m.store = func(segments []segment) (string, error) {
		name := m.newObject(pageSuffix)
		m.pages[name] = frame.Seal(manifest{Name: name, Segments: segments})
		return name, nil
	}
	return m
}

func (m *pagedManifest) newObject(suffix string) string {
	m.names++
	name := newName(1, 1, m.names, suffix)
	m.objects[name] = true
	return name
}

// segments cuts a range of offsets into new segments.
func (m *pagedManifest) segments(from, to, each int64, tail bool) (segments []segment) {
	for base := from; base < to; base += each {
		end := min(to, base+each)
		chunks := []chunk{{End: end, BatchBytes: 100 * (end - base), MaxTimestamp: end}}
		segments = append(segments, segment{Name: m.newObject(segmentSuffix), Base: base, End: end, Tail: tail, Chunks: chunks})
	}
	return segments
}

func (m *pagedManifest) deleteUnneeded() {
	for _, name := range m.unneeded {
		require.True(m.t, m.objects[name], "%s is called unneeded twice", name)
		delete(m.objects, name)
		delete(m.pages, name)
	}
	m.unneeded = nil
}

func (m *pagedManifest) between(from, to int64, tails bool) (found []segment) {
	_, err := m.walk(m.load, walk{from: from, to: to, tails: tails, visit: func(s segment) bool {
		found = append(found, s)
		return true
	}})
	require.NoError(m.t, err)
	return found
}

func keep(segments []segment, wanted func(segment) bool) (kept []segment) {
	for _, s := range segments {
		if wanted(s) {
			kept = append(kept, s)
		}
	}
	return kept
}

func TestAPagedManifestAgreesWithAPlainList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newPagedManifest(t)
		var model []segment
		start, end, tailEnd := int64(5000), int64(5000), int64(5000)
		replace := func(from, to int64, added []segment) {
			require.NoError(t, m.replace(from, to, added...))
			model = append(keep(model, func(s segment) bool { return s.End <= from || s.End > to }), added...)
			slices.SortFunc(model, func(a, b segment) int { return cmp.Compare(a.End, b.End) })
		}
		for range rapid.IntRange(1, 12).Draw(t, "steps") {
			length, each := rapid.Int64Range(1, 400).Draw(t, "length"), rapid.Int64Range(1, 4).Draw(t, "each")
			switch rapid.SampledFrom([]string{"stable", "stable", "tail", "retention", "inherit", "cut"}).Draw(t, "step") {
			case "stable":
				replace(end, end+length, m.segments(end, end+length, each, false))
				end, tailEnd = end+length, max(tailEnd, end+length)
			case "tail":
				replace(tailEnd, tailEnd+length, m.segments(tailEnd, tailEnd+length, each, true))
				tailEnd += length
			case "retention":
				start = min(end, start+length)
				replace(-1, start, nil)
			case "inherit":
				if first := keep(model, func(s segment) bool { return s.Base < start }); len(first) == 0 {
					replace(start-length, start, m.segments(start-length, start, each, false))
					start -= length
				}
			case "cut":
				end = max(start, end-length)
				require.NoError(t, m.cutAt(end))
				model, tailEnd = keep(model, func(s segment) bool { return !s.Tail && s.Base < end }), end
				if n := len(model); n > 0 {
					model[n-1].End = min(model[n-1].End, end)
				}
			}
			m.deleteUnneeded()
			require.True(t, m.isWellFormed())
			require.Equal(t, model, m.between(0, maxOffset, true))
			needed := map[string]bool{}
			require.NoError(t, m.reachable(m.load, needed))
			delete(needed, m.Name)
			require.Equal(t, slices.Sorted(maps.Keys(m.objects)), slices.Sorted(maps.Keys(needed)))

			from := rapid.Int64Range(start-5, tailEnd+5).Draw(t, "from")
			require.Equal(t, keep(model, func(s segment) bool { return !s.Tail && s.End > from && s.Base < from+length }), m.between(from, from+length, false))
			before := keep(model, func(s segment) bool { return !s.Tail && s.Base < from })
			last, err := m.lastBefore(m.load, from)
			require.NoError(t, err)
			require.Equal(t, len(before) > 0, len(last) > 0)
			require.True(t, len(last) == 0 || last[0].Name == before[len(before)-len(last)].Name)
		}
	})
}

func TestAChangeLoadsAndWritesFewPagesOfALongHistory(t *testing.T) {
	m := newPagedManifest(t)
	const history = 100_000
	require.NoError(t, m.replace(0, history, m.segments(0, history, 1, false)...))
	require.Less(t, len(frame.Seal(m.manifest)), 80<<10)
	written := m.names
	require.NoError(t, m.replace(history, history+1, m.segments(history, history+1, 1, false)...))
	require.NoError(t, m.replace(-1, 3))
	require.Len(t, m.between(history/2, history/2+1, false), 1)
	require.Equal(t, 2, m.loads)
	require.Equal(t, written+2, m.names, "one segment and one page")
}

func TestATrickleOfRecordsMakesFewSegments(t *testing.T) {
	m := newPagedManifest(t)
	const rounds = 10_000
	var uploaded int64
	for end := range int64(rounds) {
		from := end
		if base, ok := m.mergeBase(0, maxMergedBytes); ok {
			from = base
		}
		require.NoError(t, m.replace(from, end+1, m.segments(from, end+1, rounds, false)...))
		uploaded += end + 1 - from
	}
	require.Less(t, len(m.between(0, rounds, false)), 16)
	require.Less(t, uploaded, int64(20*rounds))
}

func TestAManifestThatIsNotTheOneAskedForIsDamaged(t *testing.T) {
	name, other := newName(1, 1, 1, manifestSuffix), newName(1, 1, 2, manifestSuffix)
	sound := frame.Seal(manifest{Name: name})
	escaping := manifest{Name: name, Segments: []segment{{Name: "../../owner", End: 1, Chunks: []chunk{{End: 1, BatchBytes: 1}}}}}
	for what, data := range map[string][]byte{"short": sound[:len(sound)-1], "another": frame.Seal(manifest{Name: other}), "escaping": frame.Seal(escaping), "empty": nil} {
		_, err := decodeManifest(name, data)
		require.ErrorIs(t, err, ErrDamaged, what)
	}
}

// FuzzManifest seals its input, so that it gets past the checksums, and then uses whatever is accepted.
func FuzzManifest(f *testing.F) {
	name, m := newName(1, 1, 1, manifestSuffix), newPagedManifest(f)
	require.NoError(f, m.replace(0, 150, m.segments(0, 150, 1, false)...))
	m.Name, m.Segments = name, m.Segments[:3]
	encoded, err := frame.Marshal(0, m.manifest)
	require.NoError(f, err)
	aborted, err := frame.Marshal(0, []storage.AbortedRange{{ProducerID: 1, LastOffset: 1}})
	require.NoError(f, err)
	batches := batch.Build([]batch.Record{{Value: []byte("a")}, {Value: []byte("b")}})
	f.Add(encoded, []byte(batches), aborted, int64(1))
	f.Fuzz(func(t *testing.T, encoded, batches, aborted []byte, offset int64) {
		data := slices.Concat(batches, aborted)
		described := chunk{End: 1 << 40, BatchBytes: int64(len(batches)), AbortedSize: int64(len(aborted)), CRC: crc32.Checksum(data, frame.Castagnoli)}
		if c, err := decodeChunk(described, data); err == nil {
			found := c.locate(offset, described.End, nil, nil)
			for rest := c.batches[found.from:found.to]; len(rest) > 0; {
				var b batch.Batch
				b, rest, err = batch.Next(rest)
				require.NoError(t, err)
				require.True(t, offset <= b.LastOffset() && b.LastOffset() < found.next)
			}
		}
		var loose manifest
		if frame.Unmarshal(encoded, &loose) != nil {
			return
		}
		decoded, err := decodeManifest(name, frame.Seal(loose))
		if err != nil {
			require.ErrorIs(t, err, ErrDamaged)
			return
		}
		own := decoded.Segments
		e := editor{manifest: *decoded, load: func(page) ([]segment, error) { return nil, nil }, store: func([]segment) (string, error) { return "", nil }}
		require.NoError(t, e.cutAt(max(offset, 0)))
		require.Len(t, e.Segments, len(keep(own, func(s segment) bool { return s.End < offset }))+len(keep(e.Segments, func(s segment) bool { return s.End >= offset })))
		for _, s := range own {
			require.True(t, isName(s.Name, segmentSuffix) && s.size() > 0 && s.Base < s.End)
		}
	})
}
