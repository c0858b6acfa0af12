//go:build sim

package world

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ikada-io/ikada/internal/objectstore"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/test/sim/internal/sched"
)

// storeStallTimeout is how long a broker waits for a store that does not answer.
const storeStallTimeout = 10 * time.Second

// Store is an object store, which every broker of the run can reach. Only one cluster may change it.
type Store struct {
	URL string
	// Requests counts what the brokers have sent, and UnderWay those requests that may still take effect.
	Requests, UnderWay int

	w       *World
	latency time.Duration
	objects map[string][]byte
	// snapshots has the metadata in each snapshot that a broker has sent, and lists each decoded manifest and page.
	snapshots map[string]*metadata.Image
	lists     map[string]*objectList
	gone      bool
}

// StoreTrouble is what goes wrong with the requests of some brokers, to any store.
type StoreTrouble struct {
	// Share is the probability with which it strikes a request.
	Share float64
	// Delay is the most that is added on the way there, and again on the way back.
	Delay time.Duration
	// Refuse fails a request at once, and Hang never answers it. It has no effect.
	Refuse, Hang bool
	// LoseAnswer fails a request that has taken effect. With Late it fails at once, and takes effect up to that much later.
	LoseAnswer bool
	Late       time.Duration
	// Short and Damage spoil a download, and leave the object as it is.
	Short, Damage bool
}

// troubleAt is a StoreTrouble that is going on.
type troubleAt struct {
	StoreTrouble
	machines []*Machine
}

// NewStore returns an empty store. The cluster whose Plan has it becomes its owner.
func (w *World) NewStore() *Store {
	s := &Store{
		URL: fmt.Sprint("s3://archive/cluster-", len(w.stores)+1), latency: OneOf(w, time.Millisecond, 30*time.Millisecond, 100*time.Millisecond),
		objects: map[string][]byte{}, snapshots: map[string]*metadata.Image{}, lists: map[string]*objectList{},
	}
	w.stores = append(w.stores, s)
	return s
}

func (s *Store) String() string { return s.URL }

// Remove deletes all objects, as an operator does who has been told that nothing needs them.
func (s *Store) Remove() {
	s.gone = true
	clear(s.objects)
}

// ImpairStores troubles the requests of some machines until the function that it returns is called.
func (w *World) ImpairStores(trouble StoreTrouble, machines ...*Machine) (end func()) {
	at := &troubleAt{trouble, machines}
	w.storeTroubles = append(w.storeTroubles, at)
	return func() {
		w.storeTroubles = slices.DeleteFunc(w.storeTroubles, func(other *troubleAt) bool { return other == at })
	}
}

// drawTrouble combines the troubles that strike one request.
func (m *Machine) drawTrouble() (all StoreTrouble) {
	for _, t := range m.w.storeTroubles {
		if slices.Contains(t.machines, m) && m.w.Chance(t.Share) {
			all = StoreTrouble{
				Delay: all.Delay + t.Delay, Refuse: all.Refuse || t.Refuse, Hang: all.Hang || t.Hang, LoseAnswer: all.LoseAnswer || t.LoseAnswer,
				Late: max(all.Late, t.Late), Short: all.Short || t.Short, Damage: all.Damage || t.Damage,
			}
		}
	}
	return all
}

// storeClient is one process's objectstore.Store.
type storeClient struct {
	store   *Store
	process *Process
}

func (p *Process) openStore(url string) (objectstore.Store, error) {
	i := slices.IndexFunc(p.w.stores, func(s *Store) bool { return s.URL == url })
	p.w.Require(i >= 0, "a broker opens an unknown store", "%s opens %s", p.Machine, url)
	return storeClient{p.w.stores[i], p}, nil
}

// request has the store call effect. Once it has been sent, that happens whatever becomes of the caller.
func (c storeClient) request(ctx context.Context, what string, effect func(StoreTrouble) error) error {
	if c.process.ended || ctx.Err() != nil {
		return errors.Join(context.Canceled, ctx.Err())
	}
	answer, own := make(chan error, 1), sched.Current()
	sched.Enter(0)
	c.store.Requests++
	c.store.UnderWay++
	go c.serve(what, c.process.drawTrouble(), effect, answer)
	sched.Enter(own)
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(storeStallTimeout):
		return fmt.Errorf("cannot %s: the store does not answer", what)
	}
}

// serve sends an answer, or none.
func (c storeClient) serve(what string, trouble StoreTrouble, effect func(StoreTrouble) error, answer chan<- error) {
	s, w := c.store, c.process.w
	travel := func() { time.Sleep(s.latency/2 + w.UpTo(s.latency+trouble.Delay)) }
	failure := fmt.Errorf("cannot %s: the store has closed the connection", what)
	defer func() { s.UnderWay-- }()
	travel()
	switch {
	case trouble.Hang:
	case trouble.Refuse:
		answer <- failure
	case trouble.Late > 0:
		answer <- failure
		time.Sleep(w.UpTo(trouble.Late))
		w.Count("a request to a store takes effect late")
		_ = effect(trouble) // Nobody hears of it.
	default:
		err := effect(trouble)
		if travel(); trouble.LoseAnswer {
			err = failure
		}
		answer <- err
	}
}

// change is request for one that writes or deletes.
func (c storeClient) change(ctx context.Context, what string, effect func() error) error {
	s, w := c.store, c.process.w
	w.Require(s.w == w, "a cluster changes another's store", "%s tries to %s in %s", c.process.Machine, what, s.URL)
	return c.request(ctx, what, func(StoreTrouble) error {
		if s.gone {
			return nil
		}
		w.Note("STORE %s: %s", c.process.Machine, what)
		return effect()
	})
}

func (c storeClient) Put(ctx context.Context, key string, size int64, body io.Reader) error {
	s, data := c.store, make([]byte, size)
	s.noteSnapshot(key, c.process)
	if _, err := io.ReadFull(body, data); err != nil {
		return err
	}
	return c.change(ctx, "put "+key, func() error {
		s.w.Require(s.objects[key] == nil, "an object is overwritten", "%s", key)
		if s.objects[key] = data; strings.HasPrefix(key, snapshotsDir) {
			s.requireNeeded()
		}
		return nil
	})
}

func (c storeClient) Create(ctx context.Context, key string, data []byte) error {
	data = bytes.Clone(data)
	return c.change(ctx, "create "+key, func() error {
		if c.store.objects[key] != nil {
			return objectstore.ErrExists
		}
		c.store.objects[key] = data
		return nil
	})
}

func (c storeClient) Delete(ctx context.Context, keys []string) error {
	keys = slices.Clone(keys)
	return c.change(ctx, "delete "+strings.Join(keys, " "), func() error {
		for _, key := range keys {
			delete(c.store.objects, key)
		}
		c.store.requireNeeded()
		return nil
	})
}

// download returns an object's bytes from one position to another, or to its end if that comes first.
func (c storeClient) download(ctx context.Context, key string, from, to int64) ([]byte, error) {
	var data []byte
	w := c.process.w
	err := c.request(ctx, "read "+key, func(trouble StoreTrouble) error {
		object, exists := c.store.objects[key]
		if !exists {
			return fmt.Errorf("cannot read %s: %w", key, objectstore.ErrNotFound)
		}
		size := int64(len(object))
		if data = bytes.Clone(object[min(from, size):min(to, size)]); trouble.Damage && len(data) > 0 {
			w.Count("a download is damaged")
			data[w.Random.IntN(len(data))] ^= 1 << w.Random.IntN(8)
		}
		if trouble.Short && len(data) > 0 {
			w.Count("a download is short")
			data = data[:w.Random.IntN(len(data))]
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return data, nil
}

func (c storeClient) Get(ctx context.Context, key string, maxBytes int64) ([]byte, error) {
	data, err := c.download(ctx, key, 0, maxBytes+1)
	if int64(len(data)) > maxBytes {
		return nil, objectstore.ErrWrongSize
	}
	return data, err
}

func (c storeClient) ReadAt(ctx context.Context, key string, dst []byte, position int64) error {
	data, err := c.download(ctx, key, position, position+int64(len(dst)))
	if err == nil && copy(dst, data) < len(dst) {
		return fmt.Errorf("cannot read %s: %w", key, objectstore.ErrWrongSize)
	}
	return err
}

func (c storeClient) List(ctx context.Context, dir string) ([]objectstore.Entry, error) {
	isDir := map[string]bool{}
	err := c.request(ctx, "list "+dir, func(StoreTrouble) error {
		for key := range c.store.objects {
			if rest, inside := strings.CutPrefix(key, strings.TrimPrefix(dir+"/", "/")); inside {
				name, _, deeper := strings.Cut(rest, "/")
				isDir[name] = deeper
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var entries []objectstore.Entry
	for _, name := range slices.Sorted(maps.Keys(isDir)) {
		entries = append(entries, objectstore.Entry{Name: name, IsDir: isDir[name]})
	}
	return entries, nil
}

func (storeClient) Close() {}
