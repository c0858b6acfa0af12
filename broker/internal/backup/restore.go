package backup

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/broker/internal/remote"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/objectstore"
	"github.com/ikada-io/ikada/metadata"
)

// stepRecords bounds one request to the controller, so that it goes on answering others.
const stepRecords = 1000

// restoration is one run of a restore.
type restoration struct {
	*Service
	backup   *content
	topics   []plannedTopic
	groups   []group.SavedGroup
	settings []metadata.Record
	report   admin.Restore
	// whole means that the request is for all of the backup, and not for single topics.
	whole bool
	// incomplete says what the cluster has refused for good, so that running the restore again would not help.
	incomplete error
}

// Restore brings a backup, or some of its topics, into this cluster. When it returns, the partitions' leaders have yet
// to append what must be on the brokers.
func (s *Service) Restore(ctx context.Context, request admin.RestoreRequest) (admin.Restore, error) {
	if err := checkLevel(s.Cluster.Image()); err != nil {
		return admin.Restore{}, err
	}
	url, err := config.ParseRemoteURL(request.URL)
	if err != nil {
		return admin.Restore{}, refusal("the backup's URL is invalid: %v", err)
	}
	found, err := s.readBackup(ctx, url)
	if err != nil {
		return admin.Restore{}, forClient(err)
	}
	image, err := s.caughtUp(ctx)
	if err != nil {
		return admin.Restore{}, err
	}
	if own := image.OwnStore(); own != nil && own.ID == found.newest.Content.Store && own.URL != url {
		return admin.Restore{}, refusal("%s is a copy of this cluster's own store, %s; restore from that, or restore the copy into another cluster", url, own.URL)
	}
	r := restoration{Service: s, backup: &found.newest.Content, whole: request.Topics == ""}
	if r.topics, err = planTopics(r.backup, image, request); err != nil {
		return admin.Restore{}, err
	}
	if r.groups = groupsOf(r.backup, r.topics); r.whole {
		r.settings = r.backup.Settings
	}
	r.report = describeRestore(found.newest, r.groups, r.settings)
	for _, damaged := range found.damaged {
		r.note("a newer snapshot cannot be read, so an older one is used: %v", damaged)
	}
	r.noteKept(image)
	r.noteExposure()
	if slices.ContainsFunc(r.topics, func(t plannedTopic) bool { return t.earlier != nil && t.earlier.Restore.AfterSettings }) {
		r.settings = nil // They came before that topic, and a user or an ACL may have been removed on purpose since.
	}
	source := sourceOf(r.backup, image, url, s.Env.Rand.Uint64())
	if err := r.checkOtherStores(ctx, image, source.Stores); err != nil {
		return admin.Restore{}, forClient(err)
	}
	if request.DryRun {
		r.describeTopics(r.expectedDefaults(image))
		return r.report, nil
	}
	s.Logger.Info("restoring a backup", zap.String("url", url), zap.String("snapshot", found.newest.Name), zap.Int("topics", len(r.topics)))
	if err := r.run(ctx, source); err != nil {
		return admin.Restore{}, fmt.Errorf("%w; the restore is unfinished, and the same command goes on with it", forClient(err))
	}
	return r.report, r.incomplete
}

// readBackup returns a listing that has a snapshot. It closes its client, since the URL may be mistyped.
func (s *Service) readBackup(ctx context.Context, url string) (found listing, err error) {
	keys, err := s.openingKeys()
	if err != nil {
		return found, err
	}
	store, err := s.Open(url)
	if err != nil {
		return found, err
	}
	defer store.Close()
	switch found, err = s.findNewest(ctx, store, withOperatorKeys(keys), nil); {
	case err != nil || found.newest != nil:
		return found, err
	case len(found.damaged) > 0:
		return found, fmt.Errorf("no snapshot in %s can be read: %v", url, found.damaged[0])
	}
	return found, refusal("%s holds no backup: it has no objects under %s/; give the cluster.remote.url of the cluster that made it", url, snapshotsDir)
}

// checkOtherStores makes sure of the earlier stores in which the topics still have records. A drill would otherwise
// pass although their history is gone.
func (r *restoration) checkOtherStores(ctx context.Context, image *metadata.Image, stores []metadata.RemoteStore) error {
	needs := map[uint64]string{}
	for _, t := range r.topics {
		for _, log := range t.source.Logs {
			for _, ref := range t.copyOf(log).Manifests {
				needs[ref.Store] = t.source.Name
			}
		}
	}
	for _, store := range stores {
		if known := image.RemoteStore(store.ID); store.ID == r.backup.Store || needs[store.ID] == "" || known != nil && known.State == metadata.StoreOwned {
			continue
		}
		objects, err := r.Open(store.URL)
		if err == nil {
			var owner remote.Owner
			if owner, err = remote.ReadOwner(ctx, objects); errors.Is(err, objectstore.ErrNotFound) || err == nil && owner.Store != store.ID {
				err = errors.New("it is no longer there")
			}
			objects.Close()
		}
		if err != nil {
			r.note("some records, as of topic %s, are in the earlier store %s, and cannot be read until that can: %v", needs[store.ID], store.URL, err)
		}
	}
	return ctx.Err()
}

func (r *restoration) note(format string, args ...any) {
	r.report.Notes = append(r.report.Notes, fmt.Sprintf(format, args...))
}

// noteKept names the users and counts the quotas that the cluster has already, in another form.
func (r *restoration) noteKept(image *metadata.Image) {
	var users []string
	quotas := 0
	for _, record := range r.settings {
		if user := record.User; user != nil && image.User(user.Name) != nil && !reflect.DeepEqual(image.User(user.Name), user) {
			users = append(users, fmt.Sprintf("%.200q", user.Name))
		}
		if quota := record.Quota; quota != nil && image.Quota(quota.Entity) != nil && !reflect.DeepEqual(image.Quota(quota.Entity), quota) {
			quotas++
		}
	}
	if len(users) > 0 {
		r.note("these users exist already, and keep their present passwords: %s", firstOf(users))
	}
	if quotas > 0 {
		r.note("%d quota(s) exist already, and keep their present limits", quotas)
	}
}

// noteExposure says so if the backup has ACLs, which this cluster does not enforce.
func (r *restoration) noteExposure() {
	enabled, _, _ := r.Settings.Authorization()
	if !enabled && slices.ContainsFunc(r.backup.Settings, func(record metadata.Record) bool { return record.AccessList != nil }) {
		r.note("the backup's cluster had ACLs, which are off here, so any client can read the restored topics; set authorizer.class.name=standard on every broker")
	}
}

// expectedDefaults returns the overrides of the whole cluster as they will be once the settings are restored.
func (r *restoration) expectedDefaults(image *metadata.Image) map[string]string {
	defaults := map[string]string{}
	for _, record := range r.settings {
		if record.Config != nil && record.Config.Resource == allBrokers {
			maps.Copy(defaults, record.Config.Values)
		}
	}
	maps.Copy(defaults, image.Overrides(allBrokers))
	return defaults
}

func (r *restoration) describeTopics(clusterDefaults map[string]string) {
	image, defaults := r.Cluster.Image(), topicDefaults(r.settingsFor(clusterDefaults))
	for _, t := range r.topics {
		described := t.describe(image)
		if t.earlier == nil {
			described.Pinned = t.pinned(r.backup, defaults)
		}
		r.report.Topics = append(r.report.Topics, described)
	}
}

// run does the steps of a restore, each of which may be repeated.
func (r *restoration) run(ctx context.Context, source decide.RestoredSource) error {
	if err := r.Controller.RestoreSource(ctx, source); err != nil {
		return err
	}
	for records := range batches(r.settings, messageBytes, func(record metadata.Record) int { return max(len(frame.Seal(record)), messageBytes/stepRecords) }) {
		refusals, err := r.Controller.RestoreSettings(ctx, records)
		if err != nil {
			return err
		}
		for _, refused := range refusals {
			r.note("some settings were not restored: %v", refused)
		}
	}
	// A topic that is refused does not keep the others from serving.
	refused, err := r.createTopics(ctx)
	if err != nil {
		return err
	}
	image, awaiting := r.Cluster.Image(), map[metadata.TopicID]metadata.TopicID{}
	var ids []metadata.TopicID
	for _, t := range r.topics {
		if topic := image.TopicNamed(t.name); topic != nil && topic.AwaitsOffsets() && topic.Restore.Source == t.source.ID {
			awaiting[t.source.ID], ids = topic.ID, append(ids, topic.ID)
		}
	}
	if err := r.restoreGroups(ctx, translateOffsets(r.groups, awaiting, image)); err != nil {
		return err
	}
	for some := range slices.Chunk(ids, stepRecords) {
		if err := r.Controller.ReleaseRestoredTopics(ctx, some); err != nil {
			return err
		}
	}
	if len(refused) > 0 {
		return refusal("%d topic(s) cannot be created: %s", len(refused), firstOf(refused))
	}
	return nil
}

func (r *restoration) createTopics(ctx context.Context) (refused []string, err error) {
	clusterDefaults := r.Cluster.Image().Overrides(allBrokers)
	r.describeTopics(clusterDefaults)
	settings := r.settingsFor(clusterDefaults)
	var creations []decide.RestoredTopic
	for i, t := range r.topics {
		if t.earlier == nil {
			creation := t.creation(decide.NewTopicID(r.Env.Rand), r.report.Topics[i].Pinned, settings)
			creation.AfterSettings = r.whole
			creations = append(creations, creation)
		}
	}
	for topics := range batches(creations, decide.StepPartitions, func(t decide.RestoredTopic) int { return int(t.Topic.Partitions) }) {
		refusals, err := r.Controller.RestoreTopics(ctx, topics)
		if err != nil {
			return nil, err
		}
		for i, refusal := range refusals {
			if refusal != nil {
				refused = append(refused, fmt.Sprintf("%s (%v)", topics[i].Topic.Name, refusal))
			}
		}
	}
	return refused, nil
}

// batches splits items into runs whose sizes add up to at most limit. A larger item is alone in its run.
func batches[T any](items []T, limit int, sizeOf func(T) int) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		first, total := 0, 0
		for i, item := range items {
			size := sizeOf(item)
			if i > first && total+size > limit {
				if !yield(items[first:i]) {
					return
				}
				first, total = i, 0
			}
			total += size
		}
		if first < len(items) {
			yield(items[first:])
		}
	}
}
