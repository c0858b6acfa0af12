package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/ikada-io/ikada/broker/internal/remote"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/objectstore"
	"github.com/ikada-io/ikada/metadata"
)

// The store in force is the one in the metadata. The controller's broker changes that when every live broker names
// the same other place, or none. A claim is recorded before the owner object is written, so that a later controller
// recognizes an object that an interrupted one has left.

// claimPatience is how long a starting broker waits for the claim before it reports that it is ready.
const claimPatience = 10 * time.Second

// claimer is the state of the controller's claims.
type claimer struct {
	// lock is held for each change of a store's record. It guards urls.
	lock *semaphore.Weighted
	urls map[int32]namedURL
	// obstacle says why the last attempt has not put this broker's URL in force.
	obstacle atomic.Pointer[string]
}

// namedURL is a broker's setting, which stays the same during a broker epoch.
type namedURL struct {
	epoch int64
	url   string
}

// urlInForce returns the URL that the cluster follows, which is empty if the brokers name none.
func urlInForce(image *metadata.Image) string {
	if store := image.OwnStore(); store != nil && !store.Off {
		return store.URL
	}
	return ""
}

// agrees reports whether the store in force is the one that this broker names.
func (s *Service) agrees() bool { return urlInForce(s.Cluster.Image()) == s.url }

// AwaitClaim returns once the controller has tried to claim the store that this broker names, so that a client who
// waits for the broker to be ready finds the store in force. It calls waiting first, if there is anything to wait for.
func (s *Service) AwaitClaim(ctx context.Context, waiting func()) {
	if s.url == "" || s.agrees() || checkLevel(s.Cluster.Image()) != nil {
		return
	}
	waiting()
	ctx, cancel := context.WithTimeout(ctx, claimPatience)
	defer cancel()
	// A failure is reported by Problems.
	if _, err := s.askController(ctx, PeerRequest{Version: s.Cluster.Image().Version(), Claim: true}); err == nil {
		_, _ = s.caughtUp(ctx)
	}
}

func (s *Service) keepClaiming(ctx context.Context) {
	defer s.claimer.obstacle.Store(nil)
	for backoff := (notify.Backoff{Limit: min(s.period, claimPatience)}); ; {
		if notify.Until(ctx, s.Cluster.Changed, func() bool { return !s.agrees() }) != nil {
			return
		}
		if s.claim(ctx); !backoff.Wait(ctx, nil) {
			return
		}
	}
}

// claim makes one attempt to put this broker's URL in force.
func (s *Service) claim(ctx context.Context) {
	c := &s.claimer
	if c.lock.Acquire(ctx, 1) != nil {
		return
	}
	defer c.lock.Release(1)
	switch err := s.tryClaim(ctx); {
	case err == nil:
		c.obstacle.Store(nil)
	case ctx.Err() == nil:
		if last := c.obstacle.Swap(new(err.Error())); last == nil || *last != err.Error() {
			s.Logger.Warn("cluster.remote.url is not in force", zap.String("url", s.url), zap.Error(err))
		}
	}
}

func (s *Service) tryClaim(ctx context.Context) error {
	image, err := s.caughtUp(ctx)
	if err != nil || urlInForce(image) == s.url {
		return err
	}
	if err := s.checkAgreement(ctx, image); err != nil {
		return err
	}
	if own := image.OwnStore(); own != nil && (s.url == "" || s.url == own.URL) {
		changed := *own
		changed.Off = s.url == ""
		return s.recordStore(ctx, changed)
	}
	store, err := s.Remote.StoreAt(s.url)
	if err != nil {
		return err
	}
	owner, err := remote.ReadOwner(ctx, store)
	if errors.Is(err, objectstore.ErrNotFound) {
		owner, err = s.writeOwner(ctx, store)
	}
	if err != nil {
		return err
	}
	known := s.Cluster.Image().RemoteStore(owner.Store)
	if known == nil || known.State == metadata.StoreReadOnly {
		return fmt.Errorf("it holds the backup of cluster %.100q%s, so nothing is written there; name another prefix, "+
			"and use 'ikada cluster restore' to read that one", owner.ClusterID, whose(owner, image))
	}
	if known.State == metadata.StoreOwned {
		if err := s.checkMoved(ctx, known, store); err != nil {
			return fmt.Errorf("it is not a complete copy of %s (%w); copy the objects again, which do not change meanwhile", known.URL, err)
		}
	}
	owned := *known
	owned.URL, owned.State, owned.Off = s.url, metadata.StoreOwned, false
	return s.recordStore(ctx, owned)
}

// checkMoved fails if a copy of the cluster's store was made before the last uploads.
func (s *Service) checkMoved(ctx context.Context, own *metadata.RemoteStore, copied objectstore.Store) error {
	found, err := s.findNewest(ctx, copied, withStoreKey(own.Key), nil)
	if err != nil {
		return err
	}
	if own.SnapshotVersion > 0 && (found.newest == nil || found.newest.History.Version < own.SnapshotVersion) {
		return errors.New("it lacks the newest snapshot")
	}
	return s.Remote.CheckCopied(ctx, own.ID, copied)
}

func whose(owner remote.Owner, image *metadata.Image) string {
	if owner.ClusterID == image.Cluster().ID {
		return " (an earlier store of this cluster, or that of another with the same ID)"
	}
	return ""
}

// checkAgreement fails unless every broker that is up names the URL that this one does.
func (s *Service) checkAgreement(ctx context.Context, image *metadata.Image) error {
	var unknown []int32
	for broker := range image.Brokers() {
		if isUp(broker) && s.claimer.urls[broker.ID].epoch != broker.Epoch {
			unknown = append(unknown, broker.ID)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for _, a := range s.askEach(ctx, unknown, func(int32) PeerRequest { return PeerRequest{} }) {
		if a.err != nil {
			return a.err
		}
		s.claimer.urls[a.broker] = namedURL{image.Broker(a.broker).Epoch, a.URL}
	}
	var others []string
	for broker := range image.Brokers() {
		if url := s.claimer.urls[broker.ID].url; isUp(broker) && url != s.url {
			others = append(others, fmt.Sprintf("broker %d names %s", broker.ID, cmp.Or(url, "none")))
		}
	}
	if len(others) > 0 {
		return fmt.Errorf("the brokers disagree: %s", firstOf(others))
	}
	return nil
}

// writeOwner claims a store that has no owner object, and returns the one that it has afterwards.
func (s *Service) writeOwner(ctx context.Context, store objectstore.Store) (owner remote.Owner, err error) {
	if _, err := s.sealingKeys(); err != nil {
		return owner, err
	}
	for _, dir := range []string{remote.TopicsDir, snapshotsDir} {
		if entries, err := store.List(ctx, dir); err != nil {
			return owner, err
		} else if len(entries) > 0 {
			return owner, fmt.Errorf("it has objects under %s/ but no object %q, so nothing is written there; name an empty place", dir, remote.OwnerKey)
		}
	}
	image := s.Cluster.Image()
	claiming := metadata.RemoteStore{ID: s.Env.Rand.Uint64(), URL: s.url, State: metadata.StoreClaiming, Key: make([]byte, storeKeyBytes)}
	s.Env.Rand.Fill(claiming.Key)
	for known := range image.RemoteStores() {
		switch {
		case known.URL != s.url:
		case known.State == metadata.StoreClaiming:
			claiming = *known
		case isNeeded(image, known.ID):
			return owner, errors.New("some partitions have their records in an earlier store at this URL, which now is empty or not mounted; bring that back, and name another prefix")
		}
	}
	if err := s.recordStore(ctx, claiming); err != nil {
		return owner, err
	}
	err = store.Create(ctx, remote.OwnerKey, frame.Seal(remote.Owner{Store: claiming.ID, ClusterID: image.Cluster().ID}))
	if err != nil && !errors.Is(err, objectstore.ErrExists) {
		return owner, err
	}
	return remote.ReadOwner(ctx, store)
}

// isNeeded reports whether any partition has records in a store.
func isNeeded(image *metadata.Image, store uint64) bool {
	for log := range image.RemoteLogs() {
		if slices.ContainsFunc(manifestsOf(log), func(ref metadata.RemoteManifest) bool { return ref.Store == store }) {
			return true
		}
	}
	return false
}

func (s *Service) recordStore(ctx context.Context, store metadata.RemoteStore) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := s.Controller.RecordStore(ctx, store)
	if err == nil && store.State == metadata.StoreOwned {
		s.Logger.Info("recorded the cluster's object store", zap.String("url", store.URL), zap.Bool("backing_up", store.Writable()))
	}
	return err
}

// recordConflict sets or clears the Conflict of the cluster's own store.
func (s *Service) recordConflict(ctx context.Context, id uint64, conflict string) error {
	if err := s.claimer.lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.claimer.lock.Release(1)
	own := s.Cluster.Image().OwnStore()
	if own == nil || own.ID != id || own.Conflict == conflict {
		return nil
	}
	changed := *own
	changed.Conflict = conflict
	return s.recordStore(ctx, changed)
}

// writableStore returns the store that the cluster writes to, or says why there is none.
func writableStore(image *metadata.Image) (*metadata.RemoteStore, error) {
	switch store := image.OwnStore(); {
	case store == nil || store.Off:
		return nil, cmp.Or(checkLevel(image), errNoStore)
	case store.Conflict != "":
		return nil, errUnwritable(store)
	default:
		return store, nil
	}
}

func errUnwritable(store *metadata.RemoteStore) error {
	return refusal("nothing is written to %s, because %s", store.URL, store.Conflict)
}

var errNoStore = refusal("the cluster backs up to no store: either cluster.remote.url is not set on every broker, or 'ikada backup status' says why it is not in force")
