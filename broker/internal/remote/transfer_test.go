package remote

import (
	"context"
	"hash/crc32"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/objectstore"
	"github.com/ikada-io/ikada/metadata"
)

// scriptedStore answers with a test's functions.
type scriptedStore struct {
	objectstore.Store
	names []string
	get   func(key string) []byte
	put   func(body io.Reader) error
}

func (s scriptedStore) Close() {}

func (s scriptedStore) List(context.Context, string) (entries []objectstore.Entry, _ error) {
	for _, name := range s.names {
		entries = append(entries, objectstore.Entry{Name: name})
	}
	return entries, nil
}

func (s scriptedStore) Get(_ context.Context, key string, _ int64) ([]byte, error) {
	return s.get(key), nil
}

func (s scriptedStore) ReadAt(_ context.Context, key string, dst []byte, _ int64) error {
	copy(dst, s.get(key))
	return nil
}

func (s scriptedStore) Put(_ context.Context, _ string, _ int64, body io.Reader) error {
	return s.put(body)
}

// roundWith returns a round of a Service whose only store is the given one.
func roundWith(t *testing.T, store scriptedStore, overrides map[string]string) *round {
	settings, err := config.Load(config.Sources{Overrides: overrides})
	require.NoError(t, err)
	record := &metadata.RemoteStore{ID: 1, URL: "file:///store", State: metadata.StoreOwned}
	image, _ := metadata.NewImage().Apply(1, []metadata.Record{{RemoteStore: record}})
	s := New(Options{Settings: settings, Image: func() *metadata.Image { return image }, Open: func(string) (objectstore.Store, error) { return store, nil }})
	t.Cleanup(s.Close)
	return &round{situation: situation{service: s, store: record}}
}

// segmentOf returns a segment that has a batch in each of its chunks.
func segmentOf(b batch.Batch, chunks int) segment {
	s := segment{Name: newName(1, 1, 1, segmentSuffix), End: int64(chunks)}
	for i := range chunks {
		s.Chunks = append(s.Chunks, chunk{End: int64(i + 1), BatchBytes: int64(len(b)), CRC: crc32.Checksum(b, frame.Castagnoli)})
	}
	return s
}

func TestUploadsHoldOneChunkEachAndOnlySoManyRunAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const segments, chunks, size = 3 * maxUploads, 4, 1000
		var filled, sent atomic.Int64
		proceed := make(chan struct{})
		r := roundWith(t, scriptedStore{put: func(body io.Reader) error {
			for range chunks {
				if _, err := io.CopyN(io.Discard, body, size); err != nil {
					return err
				}
				<-proceed
				sent.Add(1)
			}
			return nil
		}}, nil)
		var uploads sync.WaitGroup
		for range segments {
			uploads.Go(func() {
				assert.NoError(t, r.putSegment(t.Context(), segmentOf(make([]byte, size), chunks), func(context.Context, int) ([]byte, error) {
					filled.Add(1)
					return make([]byte, size), nil
				}))
			})
		}
		synctest.Wait()
		assert.EqualValues(t, 32, filled.Load(), "that is the limit in the manual")
		for range segments * chunks {
			proceed <- struct{}{}
			synctest.Wait()
			assert.LessOrEqual(t, filled.Load()-sent.Load(), int64(32))
		}
		uploads.Wait()
	})
}

func TestTheRatesLimitAllTransfersOfTheirDirectionTogether(t *testing.T) {
	const perSecond, transfers, chunks = 1 << 20, 3, 2
	const copyRate, fetchRate = "remote.log.manager.copy.max.bytes.per.second", "remote.log.manager.fetch.max.bytes.per.second"
	// One batch is larger than what a limit lets through at once.
	for _, size := range []int{chunkBytes / 2, 2 * chunkBytes} {
		b := batch.Build([]batch.Record{{Value: make([]byte, size)}})
		seg := segmentOf(b, chunks)
		store := scriptedStore{get: func(string) []byte { return b }, put: func(body io.Reader) error {
			_, err := io.Copy(io.Discard, body)
			return err
		}}
		for _, setting := range []string{copyRate, fetchRate} {
			synctest.Test(t, func(t *testing.T) {
				r := roundWith(t, store, map[string]string{setting: "1048576"})
				secondsOf := func(transfer func()) float64 {
					began := time.Now()
					var all sync.WaitGroup
					for range transfers {
						all.Go(transfer)
					}
					all.Wait()
					return time.Since(began).Seconds()
				}
				took := map[string]float64{
					copyRate: secondsOf(func() {
						assert.NoError(t, r.putSegment(t.Context(), seg, func(context.Context, int) ([]byte, error) { return b, nil }))
					}),
					fetchRate: secondsOf(func() {
						for i := range chunks {
							_, err := r.service.downloadChunk(t.Context(), r.place(), seg, i)
							assert.NoError(t, err)
						}
					}),
				}
				want := map[string]float64{copyRate: 0, fetchRate: 0}
				want[setting] = float64(transfers*seg.size()-chunkBytes) / perSecond
				require.InDeltaMapValues(t, want, took, 0.01)
			})
		}
	}
}

// damaging returns the downloads of an object. Each has a wrong byte at the next of the positions, for as long as those last.
func damaging(object []byte, positions ...int) func() []byte {
	return func() []byte {
		data := append([]byte{}, object...)
		if len(positions) > 0 {
			data[len(data)-1-positions[0]] ^= 1
			positions = positions[1:]
		}
		return data
	}
}

func TestAManifestIsPassedOverOnlyIfTwoDownloadsAgreeOnItsDamage(t *testing.T) {
	older, newer := newName(1, 1, 1, manifestSuffix), newName(1, 2, 2, manifestSuffix)
	newest := func(positions ...int) (*manifest, error) {
		download := damaging(frame.Seal(manifest{Name: newer}), positions...)
		r := roundWith(t, scriptedStore{names: []string{older, newer}, get: func(key string) []byte {
			if key == (place{store: 1}).path(newer) {
				return download()
			}
			return frame.Seal(manifest{Name: older})
		}}, nil)
		return r.service.newestManifest(t.Context(), r.place())
	}
	m, err := newest(0)
	require.NoError(t, err)
	require.Equal(t, newer, m.Name)
	m, err = newest(0, 0)
	require.NoError(t, err)
	require.Equal(t, older, m.Name)
	_, err = newest(0, 1)
	require.ErrorIs(t, err, errDamagedOnTheWay)
}

func TestAVerificationFindsNoFaultInDamageOnTheWay(t *testing.T) {
	b, name := batch.Build([]batch.Record{{Value: []byte("value")}}), newName(1, 1, 2, manifestSuffix)
	verify := func(inManifest, inSegment []int) (Verified, error) {
		manifests, segments := damaging(frame.Seal(manifest{Name: name, Segments: []segment{segmentOf(b, 1)}}), inManifest...), damaging(b, inSegment...)
		r := roundWith(t, scriptedStore{get: func(key string) []byte {
			if key == (place{store: 1}).path(name) {
				return manifests()
			}
			return segments()
		}}, nil)
		stored := metadata.RemoteCopy{End: 1, TailEnd: 1, Manifests: []metadata.RemoteManifest{{Store: 1, Name: name, End: 1}}}
		return r.service.Verify(t.Context(), r.log.Key, stored, 0, func() bool { return false })
	}
	found, err := verify([]int{0}, []int{0})
	require.NoError(t, err)
	require.Empty(t, found.Faults)
	require.EqualValues(t, 1, found.Segments)
	found, err = verify(nil, []int{0, 1})
	require.ErrorIs(t, err, errDamagedOnTheWay)
	require.Empty(t, found.Faults)
	found, err = verify(nil, []int{0, 0})
	require.NoError(t, err)
	require.Len(t, found.Faults, 1)
}
