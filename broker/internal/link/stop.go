package link

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

// Stop fails topics over, or makes one attempt to promote them. It does not wait until they take writes.
func (s *Service) Stop(ctx context.Context, request admin.StopRequest) (stop admin.Stop, err error) {
	link, err := s.currentLink(ctx, request.Name)
	if err != nil {
		return stop, err
	}
	p := promotion{service: s, request: request}
	if err := p.choose(); err != nil {
		return stop, err
	}
	end := metadata.FailedOver
	if !request.Failover && !link.Ended && (len(p.mirrors) > 0 || request.Topics == "") {
		if link.Paused {
			return stop, kafkaerr.New(kerr.InvalidRequest, "link %s is paused, so it cannot catch up; run 'ikada link resume %[1]s' first", link.Name)
		}
		if err := p.prepare(ctx); err != nil || len(p.problems) > 0 {
			return admin.Stop{Topics: p.chosen, Obstacles: shorten(p.problems), Lag: p.lag}, err
		}
		end = metadata.Promoted
	}
	stopping := decide.StopMirrorsRequest{Link: refOf(link), EndLink: request.Topics == "", End: end}
	for _, topic := range p.mirrors {
		stopping.Topics = append(stopping.Topics, topic.ID)
	}
	if err := s.Controller.StopMirrors(ctx, stopping); err != nil {
		return stop, err
	}
	s.Logger.Info("ending the mirroring of topics", zap.String("link", link.Name), zap.Int("topics", len(p.mirrors)), zap.Bool("failover", request.Failover))
	if end == metadata.Promoted {
		p.checkAfterwards(ctx)
	} else if !request.Failover {
		p.checkAgain(ctx)
	}
	if err := p.choose(); err != nil { // A failover of the whole link also takes the topics that it has just gained.
		return stop, err
	}
	return admin.Stop{Topics: p.chosen, Warnings: shorten(p.problems)}, nil
}

// promotion is one attempt to promote topics. Its problems are what stands in the way.
type promotion struct {
	findings
	service *Service
	request admin.StopRequest
	runner  *runner
	// chosen names the request's topics, and mirrors has those that have not been stopped yet.
	chosen  []string
	mirrors []*metadata.Topic
	// ends has the source's log end offsets.
	ends map[topicPartition]listedOffset
	lag  admin.Lag
}

func (p *promotion) choose() error {
	topics, err := chooseTopics(p.service.Cluster.Image(), p.request.Name, p.request.Topics)
	p.chosen = namesOf(topics)
	p.mirrors = slices.DeleteFunc(topics, func(topic *metadata.Topic) bool { return !topic.IsMirror() })
	return err
}

func namesOf(topics []*metadata.Topic) []string {
	names := make([]string, len(topics))
	for i, topic := range topics {
		names[i] = topic.Name
	}
	return names
}

func partitionsOf(topics []*metadata.Topic) (partitions []topicPartition) {
	for _, topic := range topics {
		for index := range topic.PartitionCount {
			partitions = append(partitions, topicPartition{topic.Name, index})
		}
	}
	return partitions
}

// prepare copies the topics' settings and offsets a last time, and finds no problem only if the source had nothing
// else before that, and has nothing new afterwards.
func (p *promotion) prepare(ctx context.Context) (err error) {
	if p.runner, err = p.service.awaitUsableRunner(ctx, p.request.Name); err != nil {
		return err
	}
	synced := p.runner.syncTopics(ctx)
	if p.problems = synced.problems; len(p.problems) > 0 {
		return nil
	}
	if len(synced.clashes) > 0 && p.request.Topics == "" {
		return kafkaerr.New(kerr.InvalidRequest, "%d of the source's topics, such as %s, are not mirrored because their names are taken here; "+
			"see 'ikada link describe %s', or promote the others with --topics '.*'", len(synced.clashes), synced.clashes[0], p.request.Name)
	}
	if err := p.choose(); err != nil {
		return err
	}
	if len(p.chosen) == 0 {
		return kafkaerr.New(kerr.InvalidRequest, "link %s mirrors no topic; see 'ikada link describe %[1]s'", p.request.Name)
	}
	if len(p.mirrors) == 0 {
		return nil
	}
	p.ends = p.runner.source.offsets(ctx, partitionsOf(p.mirrors), logEnd)
	quietUntil := time.Now().Add(admin.QuietTime)
	if p.checkCaughtUp(ctx); len(p.problems) > 0 {
		p.checkQuiet(ctx) // That explains a lag which never ends.
		return nil
	}
	notify.Sleep(ctx, time.Until(quietUntil), nil)
	p.copyOffsets(ctx)
	p.checkQuiet(ctx)
	return ctx.Err()
}

func (p *promotion) checkCaughtUp(ctx context.Context) {
	status, problems := p.service.gatherStatus(ctx, p.request.Name, namesOf(p.mirrors)), partitionProblems{}
	for _, topic := range p.mirrors {
		for state := range status.image.PartitionsOf(topic.ID) {
			name := topicPartition{topic.Name, state.Key.Partition}
			reported, answered := status.partitions[name]
			described, end := describePartition(p.runner.link, topic, state, reported, answered), p.ends[name]
			described.Lag.Records = max(0, end.offset-reported.End)
			switch p.lag.Add(described.Lag); {
			case described.Problem != "":
				problems.add(name, described.Problem)
			case end.err != nil:
				problems.add(name, end.err.Error())
			case described.State != admin.MirrorCopying:
				problems.add(name, "the mirror is "+described.State)
			case reported.End < end.offset || !reported.Settled:
				problems.add(name, "the mirror has not caught up yet")
			case reported.InTransaction:
				problems.add(name, "a transaction is open at the source; it ends when its producer does, or after its transaction.timeout.ms")
			}
		}
	}
	p.problems = append(p.problems, problems.sentences()...)
}

// checkQuiet compares the source's log ends with those from before.
func (p *promotion) checkQuiet(ctx context.Context) {
	problems := partitionProblems{}
	for name, now := range p.runner.source.offsets(ctx, partitionsOf(p.mirrors), logEnd) {
		if before := p.ends[name]; now.err != nil && before.err == nil {
			problems.add(name, now.err.Error())
		} else if now.offset != before.offset && before.err == nil {
			problems.add(name, "the source is still being written to; stop its producers")
		}
	}
	p.problems = append(p.problems, problems.sentences()...)
}

func (p *promotion) copyOffsets(ctx context.Context) {
	copied := p.service.copyAllOffsets(ctx, p.request.Name, OffsetsQuery{Topics: namesOf(p.mirrors), Final: true})
	p.problems = append(p.problems, copied.Problems...)
	for _, group := range copied.Active {
		if !p.request.IgnoreConsumers {
			p.problem("group %.200q still has members at the source, whose later commits would not be copied; stop them, or add --ignore-consumers", group)
		}
	}
}

// copyAllOffsets has every broker copy its groups' offsets, and makes sure that no group fell between two coordinators.
func (s *Service) copyAllOffsets(ctx context.Context, link string, query OffsetsQuery) (all CopiedOffsets) {
	replies, failures := s.askAll(ctx, PeerRequest{Link: link, Offsets: &query})
	all.Problems = failures
	for _, reply := range replies {
		all.Covered, all.Problems = append(all.Covered, reply.Offsets.Covered...), append(all.Problems, reply.Offsets.Problems...)
		all.Differing, all.Active = append(all.Differing, reply.Offsets.Differing...), append(all.Active, reply.Offsets.Active...)
	}
	slices.Sort(all.Covered)
	topic := s.Cluster.Image().TopicNamed(internaltopic.Offsets)
	if all.Problems == nil && (topic == nil || len(slices.Compact(all.Covered)) < int(topic.PartitionCount)) {
		all.Problems = []string{"some groups have no coordinator here at the moment"}
	}
	return all
}

// checkAfterwards looks for writes that reached the source while the promotion took effect.
func (p *promotion) checkAfterwards(ctx context.Context) {
	var err error
	if p.runner, err = p.service.awaitRunner(ctx, p.request.Name); err != nil { // Ending the link has replaced the runner.
		p.problem("%v", err)
	} else if p.runner.unusable == nil {
		p.checkQuiet(ctx)
	}
	for i, text := range p.problems {
		p.problems[i] = fmt.Sprintf("just after the promotion, %s; 'ikada link describe %s' shows what the source has beyond the mirrors", text, p.request.Name)
	}
}

// checkAgain is for topics that have been promoted already, perhaps by an attempt whose warnings were lost.
func (p *promotion) checkAgain(ctx context.Context) {
	if r, err := p.service.awaitUsableRunner(ctx, p.request.Name); err == nil {
		r.watchFormerSources(ctx, p.chosen, &p.findings)
	}
}
