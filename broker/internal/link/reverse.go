package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/broker/internal/pattern"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/clientauth"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// Reverse makes this cluster's topics read-only, to become mirrors of the cluster that took over from it. The request
// names that cluster as the source, and the link by which it did.
func (s *Service) Reverse(ctx context.Context, request admin.LinkRequest) (reversed admin.Reversal, err error) {
	reversal, err := s.planReversal(ctx, request)
	if err != nil {
		return reversed, err
	}
	for _, topic := range reversal.Topics {
		reversed.Topics = append(reversed.Topics, nameOf(s.Cluster.Image(), metadata.TopicIDPartition{Topic: topic.ID}).topic)
	}
	if request.DryRun {
		return reversed, nil
	}
	return reversed, s.Controller.ReverseLink(ctx, *reversal)
}

func (s *Service) planReversal(ctx context.Context, request admin.LinkRequest) (*decide.Reversal, error) {
	if err := s.Controller.CatchUp(ctx); err != nil {
		return nil, err
	}
	if err := decide.RequireLevel(s.Cluster.Image(), version.LevelLinks, "links"); err != nil {
		return nil, err
	}
	link := s.newLink(request)
	source, err := s.open(ctx, link, *cmp.Or(request.Credentials, &clientauth.Credentials{}))
	if err != nil {
		return nil, err
	}
	defer source.Close()
	former, err := s.formerLink(ctx, source, request.Name)
	if err != nil {
		return nil, refusal(err)
	}
	link.Topics, link.Groups = *cmp.Or(request.Topics, &former.Topics), *cmp.Or(request.Groups, &former.Groups)
	link.SkipACLs, link.SkipQuotas = link.SkipACLs || !former.ACLs, link.SkipQuotas || !former.Quotas
	topics, err := reversedTopics(s.Cluster.Image(), former, *cmp.Or(request.Topics, new("")))
	if err != nil {
		return nil, err
	}
	return &decide.Reversal{Link: *link, Topics: topics}, nil
}

// formerLink returns the link by which the source has mirrored this cluster.
func (s *Service) formerLink(ctx context.Context, source *source, name string) (admin.Link, error) {
	links, err := admin.NewClient(source.Client).Links(ctx, admin.LinkQuery{Name: name, Partitions: true})
	switch {
	case errors.Is(err, admin.ErrNotIkada):
		return admin.Link{}, errors.New("a link is reversed only between two Ikada clusters, and --source is not one")
	case errors.Is(err, kerr.ResourceNotFound):
		return admin.Link{}, fmt.Errorf("the cluster at --source has no link %.100q; -b names the old source, and --source the cluster that took over; "+
			"to undo a failover instead, see 'A failover by mistake' in docs/guides/disaster-recovery.md", name)
	case err != nil:
		return admin.Link{}, fmt.Errorf("the cluster at --source does not describe its link: %w", err)
	case len(links) != 1:
		return admin.Link{}, fmt.Errorf("the cluster at --source describes %d links instead of one", len(links))
	case links[0].SourceClusterID != s.Cluster.Image().Cluster().ID:
		return admin.Link{}, fmt.Errorf("link %s at --source has copied from cluster %.100q, which is not this one; "+
			"to fill a new cluster, use 'ikada link create'", name, links[0].SourceClusterID)
	}
	return links[0], nil
}

// reversedTopics returns the chosen topics that the former link has stopped mirroring, and that are still the same here.
func reversedTopics(image *metadata.Image, former admin.Link, expression string) (topics []decide.ReversedTopic, err error) {
	chosen, err := pattern.Selecting("--topics", expression)
	if err != nil {
		return nil, err
	}
	var stillMirrored string
	for _, mirror := range former.Mirrors {
		here := image.TopicNamed(mirror.Topic)
		if here == nil || here.ID.String() != mirror.SourceID || !chosen(mirror.Topic) {
			continue
		}
		if mirror.State != admin.MirrorPromoted && mirror.State != admin.MirrorFailedOver {
			stillMirrored = mirror.Topic
			continue
		}
		reversed := decide.ReversedTopic{ID: here.ID, Generation: mirror.Generation}
		if reversed.SourceID, err = metadata.ParseTopicID(mirror.ID); err != nil {
			return nil, refusal(err)
		}
		// A partition that was added there after the failover shares nothing with one that was added here.
		reversed.Stops = make([]decide.MirrorStop, min(max(mirror.PartitionCount, 0), here.PartitionCount))
		for _, p := range mirror.Partitions {
			// One that was halted or may be stale is not known to share anything either, so all of it is saved and copied again.
			if p.Partition >= 0 && int(p.Partition) < len(reversed.Stops) && !p.WasHalted && !p.MayBeStale {
				reversed.Stops[p.Partition] = decide.MirrorStop{Offset: max(p.StopOffset, 0), StableOffset: max(p.StableOffset, 0), At: p.StoppedMs}
			}
		}
		topics = append(topics, reversed)
	}
	switch {
	case topics != nil:
		return topics, nil
	case stillMirrored != "":
		return nil, kafkaerr.New(kerr.InvalidRequest, "the other cluster still mirrors topic %s from this one; promote it or fail it over there first", stillMirrored)
	case expression != "":
		return nil, errNoMatch(expression, "that the other cluster has taken over")
	}
	return nil, kafkaerr.New(kerr.InvalidRequest, "the other cluster has taken over none of this one's topics")
}

// FinishReversal has the reversing topics truncated, and start to copy.
func (s *Service) FinishReversal(ctx context.Context, saved admin.SavedTails) error {
	link, err := s.currentLink(ctx, saved.Name)
	if err != nil {
		return err
	}
	request := decide.SavedTails{Link: refOf(link), Now: time.Now().UnixMilli()}
	for _, topic := range saved.Topics {
		id, err := metadata.ParseTopicID(topic.ID)
		if err != nil {
			return refusal(err)
		}
		for _, p := range topic.Partitions {
			request.Logs = append(request.Logs, decide.SavedLog{Key: metadata.TopicIDPartition{Topic: id, Partition: p.Partition}, Start: p.Start, End: p.End})
		}
	}
	return s.Controller.FinishReversal(ctx, request)
}
