package backup

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ikada-io/ikada/broker/internal/remote"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/metadata"
)

// brokerStatus is one broker's part of admin.BackupStatus.
type brokerStatus struct {
	Work     remote.Status `cbor:"1,keyasint,omitzero"`
	Problems [][2]string   `cbor:"2,keyasint,omitempty"`
	// Only the controller's broker has these.
	Keys    []string       `cbor:"3,keyasint,omitempty"`
	Deleted []deletedEntry `cbor:"4,keyasint,omitempty"`
}

// deletedEntry is a deleted topic in a status. Its times are in Unix milliseconds.
type deletedEntry struct {
	ID         metadata.TopicID `cbor:"1,keyasint"`
	Name       string           `cbor:"2,keyasint,omitempty"`
	Partitions int32            `cbor:"3,keyasint,omitempty"`
	At         int64            `cbor:"4,keyasint"`
	Until      int64            `cbor:"5,keyasint"`
}

// Work is this broker's status of package remote, with the snapshots added. It waits for no disk and no other machine.
func (s *Service) Work() remote.Status {
	work := s.Remote.Status()
	work.UploadedBytes += s.uploaded.Load()
	work.DownloadedBytes += s.downloaded.Load()
	work.Failures += s.failures.Load()
	if w := s.writer.Load(); w != nil && urlInForce(s.Cluster.Image()) != "" {
		if lag := time.Since(w.currentStatus().completeAt); lag > work.Lag {
			work.Lag, work.Slowest = lag, "the metadata and the groups' offsets"
		}
	}
	return work
}

func (s *Service) brokerStatus() brokerStatus {
	status := brokerStatus{Work: s.Work()}
	for _, problem := range s.Problems() {
		status.Problems = append(status.Problems, [2]string{problem.What, problem.Advice})
	}
	if w := s.writer.Load(); w != nil {
		if newest := w.currentStatus().snapshot; newest != nil {
			status.Keys = newest.keyIDs
			for _, d := range newest.Content.Deleted {
				if !d.Purging {
					status.Deleted = append(status.Deleted, deletedEntry{d.Topic.ID, d.Topic.Name, d.Topic.Partitions, d.At, s.keptUntil(d.At)})
				}
			}
		}
	}
	return status
}

// keptUntil returns until when the store keeps what was deleted at a time.
func (s *Service) keptUntil(at int64) int64 { return at + s.deletedRetention.Milliseconds() }

// Status describes the backup, as all brokers see it.
func (s *Service) Status(ctx context.Context, _ struct{}) (admin.BackupStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	image, ids := s.Cluster.Image(), []int32{s.Self.ID}
	for broker := range image.Brokers() {
		if isUp(broker) && broker.ID != s.Self.ID && checkLevel(image) == nil {
			ids = append(ids, broker.ID)
		}
	}
	slices.Sort(ids)
	answers := s.askEach(ctx, ids, func(int32) PeerRequest { return PeerRequest{Status: true} })
	status := s.describeImage(s.Cluster.Image())
	for _, a := range answers {
		if a.err != nil {
			status.Unanswered++
			a.Status.Problems = [][2]string{{a.err.Error(), "its part of the backup is not known; see 'ikada cluster health'"}}
		}
		for _, text := range a.Status.Problems {
			if problem := (admin.Problem{What: text[0], Advice: text[1]}); !slices.Contains(status.Problems, problem) {
				status.Problems = append(status.Problems, problem)
			}
		}
		work := a.Status.Work
		if status.Behind, status.Failures = status.Behind+work.Behind, status.Failures+work.Failures; work.Lag.Seconds() > status.LagSeconds {
			status.LagSeconds, status.Slowest = work.Lag.Seconds(), work.Slowest
		}
		status.Keys, status.Failure = append(status.Keys, a.Status.Keys...), cmp.Or(status.Failure, work.Failure)
		for _, d := range a.Status.Deleted {
			status.Deleted = append(status.Deleted, admin.DeletedBackup{
				Name: d.Name, ID: d.ID.String(), Partitions: d.Partitions, DeletedAt: d.At, Until: d.Until,
			})
		}
	}
	return status, nil
}

// describeImage returns the part of the status that the metadata has.
func (s *Service) describeImage(image *metadata.Image) admin.BackupStatus {
	own, settings := image.OwnStore(), s.settingsFor(image.Overrides(allBrokers))
	status := admin.BackupStatus{Active: own.Writable(), IntervalSeconds: s.Remote.Interval().Seconds(), Restoring: restoringTopics(image), Problems: []admin.Problem{}}
	if own != nil {
		status.Store, status.SnapshotAt = own.URL, own.SnapshotAt
	}
	for topic := range image.Topics() {
		overrides := image.Overrides(metadata.Resource{Kind: metadata.TopicResource, Name: topic.Name})
		if own != nil && !internaltopic.Is(topic.Name) && !new(settings.Topic(overrides)).Uploads() {
			status.OptedOut = append(status.OptedOut, topic.Name)
		}
		others, setAside := s.describeCopies(image, topic)
		if status.OtherStores = append(status.OtherStores, others...); setAside.Partitions > 0 {
			status.SetAside = append(status.SetAside, setAside)
		}
	}
	for _, store := range storesOfSnapshot(image) {
		status.OtherStores = append(status.OtherStores, admin.TopicCopies{Topic: "(the last snapshot)", Store: store.URL})
	}
	return status
}

// describeCopies counts a topic's partitions by the other stores that they need, and those with a copy set aside.
func (s *Service) describeCopies(image *metadata.Image, topic *metadata.Topic) (others []admin.TopicCopies, setAside admin.TopicCopies) {
	setAside.Topic = topic.Name
	for p := range image.PartitionsOf(topic.ID) {
		log := image.RemoteLog(p.Key)
		if log == nil {
			continue
		}
		if until := s.keptUntil(log.SetAsideAt); log.SetAside != nil {
			if setAside.Partitions++; setAside.Until == 0 || until < setAside.Until {
				setAside.Until = until
			}
		}
		var counted []uint64
		for _, ref := range manifestsOf(log) {
			// The brokers have every record of a partition that is not tiered, but a backup of it may need the store too.
			store := image.RemoteStore(ref.Store)
			if store == nil || store.State == metadata.StoreOwned || slices.Contains(counted, ref.Store) || !log.Tiered && !p.Mirror.Restoring() && !image.OwnStore().Writable() {
				continue
			}
			counted = append(counted, ref.Store)
			i := slices.IndexFunc(others, func(c admin.TopicCopies) bool { return c.Store == store.URL })
			if i < 0 {
				i, others = len(others), append(others, admin.TopicCopies{Topic: topic.Name, Store: store.URL})
			}
			others[i].Partitions++
		}
	}
	slices.SortFunc(others, func(a, b admin.TopicCopies) int { return cmp.Compare(a.Store, b.Store) })
	return others, setAside
}

// restoringTopics lists the topics with partitions that serve no clients yet.
func restoringTopics(image *metadata.Image) (topics []admin.TopicCopies) {
	for topic := range image.Topics() {
		if topic.Restore == nil {
			continue
		}
		restoring := admin.TopicCopies{Topic: topic.Name}
		for p := range image.PartitionsOf(topic.ID) {
			if p.Mirror.Restoring() {
				restoring.Partitions++
			}
		}
		if restoring.Partitions > 0 {
			topics = append(topics, restoring)
		}
	}
	return topics
}

// InUse reports whether this broker names a store, or the cluster has ever used one.
func (s *Service) InUse() bool {
	return s.url != "" || len(slices.Collect(s.Cluster.Image().RemoteStores())) > 0
}
