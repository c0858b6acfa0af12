package backup

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn"
	"github.com/ikada-io/ikada/broker/internal/remote"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/objectstore"
	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

const (
	// callTimeout bounds a call to another broker or to the controller that does not wait for a store.
	callTimeout = 10 * time.Second
	// electionPatience is how long an operator's request waits for a partition or the cluster to get a leader.
	electionPatience = 30 * time.Second
	// maxPause is the longest pause between two attempts during that wait.
	maxPause = 250 * time.Millisecond
)

// Cluster is a broker's view of its own cluster.
type Cluster interface {
	Image() *metadata.Image
	// Changed returns a channel that is closed when the Image or the controller may next have changed.
	Changed() <-chan struct{}
	ControllerID() int32
	Term() uint64
}

// Options configure a Service. All but Secrets are required.
type Options struct {
	Self         *metadata.Broker
	Cluster      Cluster
	Controller   *client.Client
	Remote       *remote.Service
	Groups       *group.Coordinator
	Transactions *txn.Coordinator
	Call         Call
	// CreateOffsetsTopic creates __consumer_offsets, unless it exists.
	CreateOffsetsTopic func(context.Context) error
	// Open returns a client that a restore closes again.
	Open    func(url string) (objectstore.Store, error)
	Env     env.Env
	Secrets secret.Secrets
	// Settings are those of the broker's start, without the overrides in the metadata.
	Settings *config.Settings
	Logger   *zap.Logger
}

// Service does a broker's share of the backup, and answers requests about it. It is safe for concurrent use.
type Service struct {
	Options
	// url is the store that this broker names, or empty.
	url                      string
	period, deletedRetention time.Duration

	claimer claimer
	// writer is nil unless this broker is the controller.
	writer atomic.Pointer[writer]
	// These count the transfers of snapshots.
	uploaded, downloaded, failures atomic.Int64
}

// New returns a Service that does no work of its own until Run.
func New(options Options) *Service {
	s := &Service{
		Options: options, url: config.RemoteURL.Get(options.Settings), period: options.Remote.Interval() / 4,
		deletedRetention: config.RemoteDeletedRetention.Get(options.Settings),
	}
	s.claimer.lock, s.claimer.urls = semaphore.NewWeighted(1), map[int32]namedURL{}
	return s
}

// Run does the controller's part whenever this broker is the controller, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	for notify.Until(ctx, s.Cluster.Changed, s.hasControllersWork) == nil && ctx.Err() == nil {
		term := s.Cluster.Term()
		notify.While(ctx, s.Cluster.Changed, func() bool { return s.isController() && s.Cluster.Term() == term }, func(ctx context.Context) {
			w := newWriter(ctx, s)
			s.writer.Store(w)
			defer s.writer.Store(nil)
			var claiming sync.WaitGroup
			defer claiming.Wait()
			claiming.Go(func() { s.keepClaiming(ctx) })
			w.run()
		})
	}
}

func (s *Service) isController() bool { return s.Cluster.ControllerID() == s.Self.ID }

func (s *Service) hasControllersWork() bool {
	image := s.Cluster.Image()
	return s.isController() && checkLevel(image) == nil && (s.url != "" || image.OwnStore() != nil)
}

func checkLevel(image *metadata.Image) error {
	return decide.RequireLevel(image, version.LevelRemoteStorage, "backups and restores")
}

// caughtUp returns an Image with all that the controller had decided before the call.
func (s *Service) caughtUp(ctx context.Context) (*metadata.Image, error) {
	ctx, cancel := context.WithTimeout(ctx, electionPatience)
	defer cancel()
	err := s.Controller.CatchUp(ctx)
	return s.Cluster.Image(), err
}

// settingsFor returns the settings in force with some defaults for the cluster. A broker's own overrides are left out.
func (s *Service) settingsFor(clusterDefaults map[string]string) *config.Settings {
	return s.Settings.WithDynamic(clusterDefaults, nil)
}

// allBrokers is the resource that has the cluster's defaults.
var allBrokers = metadata.Resource{Kind: metadata.BrokerResource}
