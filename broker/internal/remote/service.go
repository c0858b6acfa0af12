package remote

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/objectstore"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

const (
	// maxDownloads is how many downloads the caches have under way.
	maxDownloads = 48
	// MaxRequests is the most requests that a Service has under way, and so the connections that it may need.
	MaxRequests = maxDownloads + maxRounds + 2*maxUploads
	// controllerTimeout bounds a round's wait for the controller or for followers.
	controllerTimeout = 30 * time.Second
)

// Options configure a Service. Every field is required.
type Options struct {
	Self       *metadata.Broker
	Image      func() *metadata.Image
	Controller *client.Client
	Settings   *config.Settings
	// Open returns a client for the store at a URL.
	Open          func(url string) (objectstore.Store, error)
	Rand          *env.Rand
	Decompression *batch.MemoryLimit
	Logger        *zap.Logger
}

// Service does a broker's work with object stores. It is safe for concurrent use.
type Service struct {
	Options
	interval, scanPeriod, deletedRetention time.Duration
	copyRate, fetchRate                    *rate.Limiter

	stores    stores
	manifests cache[*manifest]
	chunks    cache[contents]
	// successors maps the cacheKey of an inherited manifest to its successor.
	successors sync.Map
	// These limit the transfers that are under way.
	downloading chan struct{}
	uploading   *semaphore.Weighted
	counters    struct{ uploaded, downloaded, failures atomic.Int64 }

	ctx      context.Context // ends at Close
	cancel   context.CancelFunc
	routines sync.WaitGroup
	// starting orders the start of a goroutine and Close.
	starting sync.Mutex

	scheduler
	downloadFailure downloadFailure
}

// New returns a Service that reads at once, and uploads once Run is called.
func New(options Options) *Service {
	settings := options.Settings
	s := &Service{
		Options: options, interval: config.RemoteInterval.Get(settings), deletedRetention: config.RemoteDeletedRetention.Get(settings),
		copyRate: newLimiter(config.RemoteCopyRate.Get(settings)), fetchRate: newLimiter(config.RemoteFetchRate.Get(settings)),
		downloading: make(chan struct{}, maxDownloads), uploading: semaphore.NewWeighted(maxUploads),
	}
	s.scanPeriod = min(s.interval/10, config.RetentionCheckInterval.Get(settings))
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.stores.open, s.stores.checking = map[string]objectstore.Store{}, semaphore.NewWeighted(1)
	limit := config.RemoteCacheBytes.Get(settings)
	s.manifests = cache[*manifest]{limit: limit / 4, start: s.startDownload, entries: map[cacheKey]*entry[*manifest]{}}
	s.chunks = cache[contents]{
		limit: limit - limit/4, start: s.startDownload, entries: map[cacheKey]*entry[contents]{},
		recycle: func(c contents) { recycleBuffer(c.all) },
	}
	s.partitions, s.restoring, s.wake = map[metadata.TopicIDPartition]*partition{}, map[*partition]struct{}{}, make(chan struct{}, 1)
	return s
}

// Interval is cluster.remote.interval.ms.
func (s *Service) Interval() time.Duration { return s.interval }

// Run does the work of the partitions that the broker leads, until ctx ends.
func (s *Service) Run(ctx context.Context, replicas *replication.ReplicaManager) {
	s.replicas.Store(replicas)
	for lastScan := (time.Time{}); ctx.Err() == nil; {
		if time.Since(lastScan) >= s.scanPeriod {
			lastScan = time.Now()
			s.scan()
		}
		pause := s.scanPeriod - time.Since(lastScan)
		if s.visitRestoring() {
			pause = min(pause, restorePoll)
		}
		notify.Sleep(ctx, pause, s.wake)
	}
}

// Close ends all transfers, and waits for them.
func (s *Service) Close() {
	s.starting.Lock()
	s.cancel()
	s.starting.Unlock()
	s.routines.Wait()
	s.stores.mu.Lock()
	defer s.stores.mu.Unlock()
	for _, store := range s.stores.open {
		store.Close()
	}
}

// start runs work in the background, and reports false after Close.
func (s *Service) start(work func()) bool {
	s.starting.Lock()
	defer s.starting.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	s.routines.Go(work)
	return true
}

func (s *Service) startDownload(download func(context.Context)) bool {
	return s.start(func() {
		s.downloading <- struct{}{}
		defer func() { <-s.downloading }()
		download(s.ctx)
	})
}
