package link

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/broker/internal/pattern"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

const (
	// verifyPatience is how long a broker goes on with a comparison that nobody asks about.
	verifyPatience   = time.Minute
	maxVerifications = 4
	// parallelVerifications is how many partitions one comparison reads at once.
	parallelVerifications = 2
)

// VerifyQuery has a broker compare the partitions that it leads with their sources. The first query with a Job starts
// that, and each returns how far it has got.
type VerifyQuery struct {
	Job    uint64   `cbor:"1,keyasint"`
	Topics []string `cbor:"2,keyasint,omitempty"`
}

// VerifiedRecords is the answer to a VerifyQuery.
type VerifiedRecords struct {
	Done        bool                        `cbor:"1,keyasint,omitempty"`
	Partitions  []metadata.TopicIDPartition `cbor:"2,keyasint,omitempty"`
	Records     int64                       `cbor:"3,keyasint,omitempty"`
	Differences []string                    `cbor:"4,keyasint,omitempty"`
}

// verification is one Job on one broker.
type verification struct {
	// expiry ends the job, unless it is reset.
	expiry *time.Timer
	mu     sync.Mutex
	result VerifiedRecords
}

// Verify starts a comparison of a link's topics with their sources, or says how far it has got. Once the records have
// been compared, it compares the settings, ACLs, quotas and the groups' offsets.
func (s *Service) Verify(ctx context.Context, request admin.VerifyRequest) (result admin.Verification, err error) {
	r, err := s.awaitUsableRunner(ctx, request.Name)
	if err != nil {
		return result, err
	}
	image := s.Cluster.Image()
	topics, err := chooseTopics(image, request.Name, request.Topics)
	if err != nil {
		return result, err
	}
	if len(topics) == 0 {
		return admin.Verification{Done: true, Differences: []string{"the link mirrors no topic"}}, nil
	}
	replies, failures := s.askAll(ctx, PeerRequest{Link: request.Name, Verify: &VerifyQuery{request.Job, namesOf(topics)}})
	if failures != nil {
		return result, kafkaerr.New(kerr.BrokerNotAvailable, "%s", failures[0])
	}
	result.Done = true
	compared := map[metadata.TopicIDPartition]bool{}
	for _, reply := range replies {
		result.Done, result.Records = result.Done && reply.Verify.Done, result.Records+reply.Verify.Records
		result.Differences = append(result.Differences, reply.Verify.Differences...)
		for _, key := range reply.Verify.Partitions {
			compared[key] = true
		}
	}
	missed := partitionProblems{}
	for _, topic := range topics {
		for p := range image.PartitionsOf(topic.ID) {
			if p.Mirror == nil {
				continue
			}
			if result.Total++; compared[p.Key] {
				result.Partitions++
			} else if result.Done {
				missed.add(nameOf(image, p.Key), "not compared, because it is new, has no leader or has just got another; run the command again")
			}
		}
	}
	if result.Done {
		result.Differences = slices.Concat(result.Differences, missed.sentences(), r.verifyAllButRecords(ctx, request.Topics))
	}
	result.Differences = shorten(result.Differences)
	return result, ctx.Err()
}

func (r *runner) verifyRecords(query VerifyQuery) VerifiedRecords {
	r.mu.Lock()
	defer r.mu.Unlock()
	job := r.verifications[query.Job]
	if job == nil {
		if r.unusable != nil || r.closed || r.runningVerifications() >= maxVerifications {
			return VerifiedRecords{Done: true, Differences: []string{fmt.Sprintf("broker %d cannot start another comparison now", r.service.Self.ID)}}
		}
		job = r.startVerification(query)
	}
	job.expiry.Reset(verifyPatience)
	job.mu.Lock()
	defer job.mu.Unlock()
	return job.result // Its slices only grow.
}

// runningVerifications is called with mu held, as is startVerification.
func (r *runner) runningVerifications() (count int) {
	for _, job := range r.verifications {
		job.mu.Lock()
		if !job.result.Done {
			count++
		}
		job.mu.Unlock()
	}
	return count
}

func (r *runner) startVerification(query VerifyQuery) *verification {
	ctx, cancel := context.WithCancel(r.ctx)
	job := &verification{expiry: time.AfterFunc(verifyPatience, cancel)}
	r.verifications[query.Job] = job
	r.routines.Go(func() {
		defer job.expiry.Stop()
		r.compareLedPartitions(ctx, query.Topics, job)
		<-ctx.Done()
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.verifications, query.Job)
	})
	return job
}

func (r *runner) compareLedPartitions(ctx context.Context, names []string, job *verification) {
	image := r.image()
	topics := topicsNamed(image, r.link.Name, names)
	located, failure := r.source.topics(ctx, namesOf(topics))
	problems := partitionProblems{}
	var comparisons errgroup.Group
	comparisons.SetLimit(parallelVerifications)
	for _, topic := range topics {
		for state := range image.PartitionsOf(topic.ID) {
			if state.Leader != r.service.Self.ID || state.Mirror == nil {
				continue
			}
			comparisons.Go(func() error {
				records, err := int64(0), failure
				if err == nil {
					records, err = r.comparePartition(ctx, topic, state, located[topic.Name])
				}
				job.mu.Lock()
				defer job.mu.Unlock()
				if job.result.Partitions, job.result.Records = append(job.result.Partitions, state.Key), job.result.Records+records; err != nil {
					problems.add(topicPartition{topic.Name, state.Key.Partition}, err.Error())
				}
				return nil
			})
		}
	}
	_ = comparisons.Wait() // Each error is a difference.
	job.mu.Lock()
	defer job.mu.Unlock()
	job.result.Done, job.result.Differences = true, shorten(problems.sentences())
}

// verifyAllButRecords compares all but the records. An active link first copies it once more, since it would otherwise always
// be a few seconds old.
func (r *runner) verifyAllButRecords(ctx context.Context, expression string) []string {
	if r.link.Ended {
		return nil
	}
	chosen, err := pattern.Selecting("--topics", expression)
	if err != nil {
		return []string{err.Error()}
	}
	if !r.link.Paused {
		r.syncTopics(ctx)
	}
	s, sync, err := r.survey(ctx)
	if err != nil {
		return []string{err.Error()}
	}
	differences := s.problems
	for _, name := range s.clashes {
		if chosen(name) {
			differences = append(differences, fmt.Sprintf("topic %s has no mirror, because its name is taken here", name))
		}
	}
	for _, topic := range sync.Topics {
		if chosen(topic.Name) {
			differences = append(differences, s.describeDifferences(topic)...)
		}
	}
	if sync.ACLs != nil {
		if acls := decide.CompareACLs(s.image, s.link, *sync.ACLs); len(acls.Missing)+len(acls.Removed) > 0 {
			differences = append(differences, fmt.Sprintf("%d of the source's ACLs are missing here, and %d that it has removed are still here",
				len(acls.Missing), len(acls.Removed)))
		}
	}
	if sync.Quotas != nil {
		differences = append(differences, "the source has other quotas")
	}
	mirrors := slices.DeleteFunc(slices.Collect(s.image.TopicsOfLink(r.link.Name)), func(t *metadata.Topic) bool { return !t.IsMirror() || !chosen(t.Name) })
	if len(mirrors) == 0 {
		return differences
	}
	offsets := r.service.copyAllOffsets(ctx, r.link.Name, OffsetsQuery{Topics: namesOf(mirrors), CheckOnly: r.link.Paused, Exact: true})
	return slices.Concat(differences, offsets.Problems, offsets.Differing)
}

// describeDifferences says how a mirror differs from its source's topic.
func (s *survey) describeDifferences(topic decide.SourceTopic) (differences []string) {
	mirror := s.image.Topic(topic.ID)
	if mirror == nil {
		return []string{fmt.Sprintf("topic %s has no mirror", topic.Name)}
	}
	if mirror.PartitionCount < topic.Partitions {
		differences = append(differences, fmt.Sprintf("topic %s has %d partitions at the source, and %d here", topic.Name, topic.Partitions, mirror.PartitionCount))
	}
	here, keys := s.settingsHere(topic.Name), maps.Clone(topic.Configs)
	maps.Copy(keys, here)
	for key := range keys {
		if here[key] != topic.Configs[key] {
			differences = append(differences, fmt.Sprintf("%s of topic %s is %.100q at the source, and %.100q here", key, topic.Name, topic.Configs[key], here[key]))
		}
	}
	return differences
}
