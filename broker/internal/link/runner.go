package link

import (
	"context"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/metadata"
)

// runner does one broker's share of one link. It is replaced whenever the operator changes the link.
type runner struct {
	service *Service
	link    *metadata.Link
	log     *zap.Logger

	// ctx ends with the runner, and stopped is closed once all of its routines have.
	ctx      context.Context
	cancel   context.CancelFunc
	routines sync.WaitGroup
	stopped  chan struct{}

	// fetching carries the fetchers' long polls, and source all other requests. Both are nil if unusable is set.
	fetching, source *source
	unusable         error
	// outdatedCredentials means that the cluster's secret is being rotated.
	outdatedCredentials bool
	// throttle is nil for no limit.
	throttle *rate.Limiter
	// copiedBytes counts what the fetchers have appended.
	copiedBytes atomic.Int64

	leadersChanged            atomic.Bool
	superviseSoon, locateSoon chan struct{}
	// copyingOffsets keeps an older copy of the groups' offsets from being stored after a newer one.
	copyingOffsets *semaphore.Weighted

	// mu is never held during I/O.
	mu         sync.Mutex
	partitions map[topicPartition]*partition
	fetchers   map[int32]*fetcher // by the source broker's ID
	// topicFindings and groupFindings are from the last copy of each.
	topicFindings, groupFindings findings
	verifications                map[uint64]*verification
	// closed means that no more routines may start.
	closed bool
}

func newRunner(ctx context.Context, s *Service, link *metadata.Link) *runner {
	r := &runner{
		service: s, link: link, log: s.Logger.With(zap.String("link", link.Name)), stopped: make(chan struct{}),
		superviseSoon: make(chan struct{}, 1), locateSoon: make(chan struct{}, 1), copyingOffsets: semaphore.NewWeighted(1),
		partitions: map[topicPartition]*partition{}, fetchers: map[int32]*fetcher{}, verifications: map[uint64]*verification{},
	}
	r.ctx, r.cancel = context.WithCancel(ctx)
	r.leadersChanged.Store(true)
	if link.Throttle > 0 {
		r.throttle = rate.NewLimiter(rate.Limit(link.Throttle), int(r.fetchBytes(1)))
	}
	if r.unusable = r.connect(); r.unusable != nil {
		r.log.Error("the link cannot connect to its source", zap.Error(r.unusable))
	}
	return r
}

func (r *runner) connect() error {
	credentials, outdated, err := openCredentials(r.service.Secrets, r.link.Credentials)
	if err != nil {
		return err
	}
	r.outdatedCredentials = outdated
	if r.fetching, err = newSource(r.service.Env.Network, r.link, credentials); err != nil {
		return err
	}
	if r.source, err = newSource(r.service.Env.Network, r.link, credentials); err != nil {
		r.fetching.Close()
	}
	return err
}

// run returns once ctx has ended. Partitions can be failed over even if the source cannot be used.
func (r *runner) run() {
	defer close(r.stopped)
	if r.unusable == nil {
		defer r.fetching.Close()
		defer r.source.Close()
		r.routines.Go(r.keepSyncing)
		if !r.link.Paused {
			r.routines.Go(r.keepLocating)
		}
	}
	r.keepSupervising()
	r.mu.Lock()
	r.closed = true
	for _, p := range r.partitions {
		if _, completeAt := p.times(); p.leader.IsCurrent() && p.leader.Mirror().Copying() {
			r.service.completeAt.Store(p.leader, completeAt)
		}
	}
	r.mu.Unlock()
	r.routines.Wait()
}

func refOf(link *metadata.Link) decide.LinkRef { return decide.LinkRef{Name: link.Name, ID: link.ID} }

func (r *runner) image() *metadata.Image { return r.service.Cluster.Image() }
