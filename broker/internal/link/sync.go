package link

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

const (
	// syncTimeout bounds one copy of the topics or of the offsets.
	syncTimeout = 2 * time.Minute
	// maxSyncPause bounds the pause between slow copies.
	maxSyncPause = time.Minute
)

// keepSyncing copies all that is not records, at intervals.
func (r *runner) keepSyncing() {
	interval := config.LinkSyncInterval.Get(r.service.Settings)
	repeat := func(into *findings, look func(context.Context) findings) {
		pace := syncPace{interval: interval}
		for pause := time.Duration(0); notify.Sleep(r.ctx, pause, nil); {
			ctx, cancel := context.WithTimeout(r.ctx, syncTimeout)
			began := time.Now()
			found := look(ctx)
			cancel()
			pause = pace.after(time.Since(began), len(found.problems) > 0)
			r.record(into, found)
			r.service.reserveDescriptors()
		}
	}
	r.routines.Go(func() { repeat(&r.groupFindings, r.syncGroups) })
	repeat(&r.topicFindings, r.syncOnController)
}

// syncPace spaces the copies, so that a large source is not kept busy.
type syncPace struct{ interval, lastLength time.Duration }

// after returns the pause after a copy, which is four times the shorter of the last two. A single slow one has only
// waited for a source that was starting or electing, and a long pause after it would leave the offsets stale.
func (p *syncPace) after(length time.Duration, failed bool) time.Duration {
	if failed {
		length = 0
	}
	usual := min(length, p.lastLength)
	p.lastLength = length
	return max(p.interval, min(4*usual, maxSyncPause))
}

// record keeps findings, and logs the problems that are new.
func (r *runner) record(into *findings, found findings) {
	r.mu.Lock()
	wasFine := len(into.problems) == 0
	into.replace(found)
	r.mu.Unlock()
	if wasFine && len(found.problems) > 0 && r.ctx.Err() == nil {
		r.log.Warn("a link has a problem", zap.String("first", found.problems[0]), zap.Int("problems", len(found.problems)))
	}
}

// syncOnController does the work that one broker does for the whole cluster. It does no harm if two do it at once.
func (r *runner) syncOnController(ctx context.Context) (found findings) {
	if r.service.Cluster.ControllerID() != r.service.Self.ID {
		return found
	}
	if err := r.sealAgain(ctx); err != nil {
		found.problem("the source's login cannot be encrypted with the new cluster secret: %v", err)
	}
	if r.link.Paused {
		return found
	}
	if !r.link.Ended {
		synced := r.syncTopics(ctx)
		found.problems, found.leftOut = append(found.problems, synced.problems...), synced.leftOut
	}
	r.watchFormerSources(ctx, nil, &found)
	return found
}

// sealAgain encrypts the credentials with the cluster's first secret, so that they outlast a rotation.
func (r *runner) sealAgain(ctx context.Context) error {
	if !r.outdatedCredentials {
		return nil
	}
	credentials, _, err := openCredentials(r.service.Secrets, r.link.Credentials)
	if err != nil {
		return err
	}
	sealed, err := sealCredentials(r.service.Secrets, credentials)
	if err != nil {
		return err
	}
	// The change ends this runner, which must not cancel it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reportTimeout)
	defer cancel()
	if err = r.service.Controller.AlterLink(ctx, decide.LinkChange{Link: refOf(r.link), Credentials: sealed, Replaces: r.link.Credentials}); err == nil {
		r.log.Info("encrypted the source's login with the new cluster secret")
	}
	return err
}

// survey returns what would bring this cluster in line with the source.
func (r *runner) survey(ctx context.Context) (*survey, decide.LinkSync, error) {
	s := &survey{link: r.link, image: r.image(), source: r.source}
	if link := s.image.Link(r.link.Name); r.runs(link) {
		s.link = link // It has the ACLs and quotas that have been copied since.
	}
	sync, err := s.surveyAll(ctx)
	sync.Topics = s.differingTopics()
	if r.service.exposes(s, sync.ACLs != nil && len(*sync.ACLs) > 0) { // Either cluster has changed since the link was created.
		s.leaveOut("the protection of the source's ACLs: they are off here, so any client can read the mirrors; set authorizer.class.name=standard on every broker")
	}
	if sync.ACLs != nil && !decide.CompareACLs(s.image, s.link, *sync.ACLs).Differ(s.link) {
		sync.ACLs = nil
	}
	if sync.Quotas != nil {
		if changes, _ := decide.QuotaChanges(s.image, s.link.Quotas, *sync.Quotas); len(changes) == 0 {
			sync.Quotas = nil
		}
	}
	return s, sync, err
}

// surveyAll returns a LinkSync with all of the ACLs and quotas, and no topics.
func (s *survey) surveyAll(ctx context.Context) (sync decide.LinkSync, err error) {
	sync = decide.LinkSync{Link: refOf(s.link), Now: time.Now().UnixMilli()}
	if err := s.surveyTopics(ctx); err != nil {
		return sync, err
	}
	if sync.ACLs, err = s.surveyACLs(ctx); err != nil {
		return sync, err
	}
	if sync.Quotas, err = s.surveyQuotas(ctx); err != nil {
		return sync, err
	}
	if sync.Quotas != nil {
		_, kept := decide.QuotaChanges(s.image, s.link.Quotas, *sync.Quotas)
		for _, entity := range kept {
			s.leaveOut("the quota of %s: this cluster has another of its own", describeEntity(entity))
		}
	}
	s.surveyUsers(ctx)
	return sync, nil
}

// syncTopics copies new topics and partitions, settings, ACLs and quotas.
func (r *runner) syncTopics(ctx context.Context) findings {
	s, sync, err := r.survey(ctx)
	// Each request is one Raft entry, so a large source takes several.
	for topics := sync.Topics; err == nil && (len(topics) > 0 || sync.ACLs != nil || sync.Quotas != nil); sync.ACLs, sync.Quotas = nil, nil {
		sync.Topics, topics = nextStep(topics)
		for i := range sync.Topics {
			if sync.Topics[i].ID == (metadata.TopicID{}) {
				sync.Topics[i].ID = decide.NewTopicID(r.service.Env.Rand)
			}
		}
		refusals, failure := r.service.Controller.SyncLink(ctx, sync)
		for i, refusal := range refusals {
			// Another broker may just have done the same, under another ID.
			here := r.image().TopicNamed(sync.Topics[i].Name)
			if overtaken := here != nil && here.ID != sync.Topics[i].ID; refusal != nil && !overtaken {
				s.problem("topic %s cannot be mirrored: %v", sync.Topics[i].Name, refusal)
			}
		}
		err = failure
	}
	if err != nil {
		s.problem("%v", err)
	}
	return s.findings
}

// nextStep splits off the topics for one request.
func nextStep(topics []decide.SourceTopic) (step, rest []decide.SourceTopic) {
	partitions := 0
	full := slices.IndexFunc(topics, func(topic decide.SourceTopic) bool {
		partitions += int(topic.Partitions)
		return partitions > decide.StepPartitions
	})
	if full < 0 {
		return topics, nil
	}
	return topics[:max(full, 1)], topics[max(full, 1):]
}
