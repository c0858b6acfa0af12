package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/broker/internal/coordinator"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/metadata"
)

const (
	groupsPerRequest = 200
	// parallelCommits is how many groups wait for their offsets to be replicated at once.
	parallelCommits = 16
)

// OffsetsQuery asks a broker to copy the offsets of the groups that it coordinates.
type OffsetsQuery struct {
	// Topics limits the copy. If it is empty, it covers every mirror of the link.
	Topics []string `cbor:"1,keyasint,omitempty"`
	// Final is for a promotion. It waits for transactions that may still move an offset, and finds the groups with members.
	Final     bool `cbor:"2,keyasint,omitempty"`
	CheckOnly bool `cbor:"3,keyasint,omitempty"`
	// Exact is for a comparison, which must know that every group has been looked at.
	Exact bool `cbor:"4,keyasint,omitempty"`
}

// CopiedOffsets is the outcome of an OffsetsQuery.
type CopiedOffsets struct {
	// Covered lists the partitions of __consumer_offsets whose groups were looked at.
	Covered []int32 `cbor:"1,keyasint,omitempty"`
	// Problems says what could not be copied, Differing what was not replaced here, and Active which groups have members at the source.
	Problems  []string `cbor:"2,keyasint,omitempty"`
	Differing []string `cbor:"3,keyasint,omitempty"`
	Active    []string `cbor:"4,keyasint,omitempty"`
	LeftOut   []string `cbor:"5,keyasint,omitempty"`
	// Partial means that an offset was left out, because its partition waits to be copied again.
	Partial bool `cbor:"6,keyasint,omitempty"`
}

func (r *runner) syncGroups(ctx context.Context) findings {
	if r.link.Paused || r.link.Ended {
		return findings{}
	}
	began := time.Now()
	copied := r.copyOffsets(ctx, OffsetsQuery{})
	if len(copied.Problems) == 0 && !copied.Partial {
		r.service.Groups.OffsetsCopied(r.link.Name, began)
	}
	return findings{problems: copied.Problems, leftOut: copied.LeftOut}
}

// offsetCopy is one run of copyOffsets.
type offsetCopy struct {
	*runner
	OffsetsQuery
	findings
	mirrors map[string]*metadata.Topic
	// ends has the high watermarks of the partitions that are known to continue their sources. It is filled when it is
	// first needed, and so may be older than the offsets. That only delays one until the next copy.
	ends   map[topicPartition]int64
	result CopiedOffsets
}

func (r *runner) copyOffsets(ctx context.Context, query OffsetsQuery) CopiedOffsets {
	if err := r.copyingOffsets.Acquire(ctx, 1); err != nil {
		return CopiedOffsets{Problems: []string{"an earlier copy of the groups' offsets has not ended yet"}}
	}
	defer r.copyingOffsets.Release(1)
	c := offsetCopy{runner: r, OffsetsQuery: query, mirrors: map[string]*metadata.Topic{}}
	for _, topic := range topicsNamed(r.image(), r.link.Name, query.Topics) {
		if topic.IsMirror() {
			c.mirrors[topic.Name] = topic
		}
	}
	if err := c.run(ctx); err != nil {
		c.problem("%v", err)
	}
	c.result.Problems, c.result.LeftOut, c.result.Differing = shorten(c.problems), shorten(c.leftOut), shorten(c.result.Differing)
	return c.result
}

// topicsNamed returns those of a link's topics that have one of the names, or all if there are none.
func topicsNamed(image *metadata.Image, link string, names []string) (topics []*metadata.Topic) {
	if len(names) == 0 {
		return slices.Collect(image.TopicsOfLink(link))
	}
	for _, name := range names {
		if topic := image.TopicNamed(name); topic != nil && topic.Mirror != nil && topic.Mirror.Link == link {
			topics = append(topics, topic)
		}
	}
	return topics
}

func (c *offsetCopy) run(ctx context.Context) error {
	if c.unusable != nil || len(c.mirrors) == 0 {
		return c.unusable
	}
	if _, err := c.source.metadata(ctx, []string{}); err != nil { // The cluster at that address may be another by now.
		return err
	}
	_, chosen, err := selections(c.link)
	if err != nil {
		return err
	}
	groups := c.source.listGroups(ctx, chosen, &c.findings)
	if len(groups) > 0 || c.Final || c.Exact {
		if err := c.service.CreateOffsetsTopic(ctx); err != nil {
			return fmt.Errorf("the groups' offsets cannot be stored: %w", err)
		}
	}
	image := c.image()
	if topic := image.TopicNamed(internaltopic.Offsets); topic != nil {
		for p := range image.PartitionsOf(topic.ID) {
			if p.Leader == c.service.Self.ID {
				c.result.Covered = append(c.result.Covered, p.Key.Partition)
			}
		}
	}
	maps.DeleteFunc(groups, func(name, _ string) bool {
		partition := coordinator.Locate(image, internaltopic.Offsets, name)
		return partition == nil || partition.Leader != c.service.Self.ID
	})
	if c.Final {
		ctx = kadm.RequireStable(ctx)
	}
	for names := range slices.Chunk(slices.Sorted(maps.Keys(groups)), groupsPerRequest) {
		if c.Final { // The states come first, since a member commits just before it leaves.
			c.completeStates(ctx, names, groups)
		}
		offsets := c.fetch(ctx, names)
		for _, name := range names {
			if c.Final && offsets[name] != nil && groups[name] != "Empty" && groups[name] != "Dead" {
				c.result.Active = append(c.result.Active, name)
			}
			if offsets[name] != nil && !chosen(name) {
				c.leaveOut(groupNotChosen, name)
				delete(offsets, name)
			}
		}
		c.commit(ctx, offsets)
	}
	return nil
}

const groupNotChosen = "the offsets of group %.200q: --groups does not select it"

// listGroups returns the states, by name, of the groups that have offsets of the usual kind. A state is empty if the
// source does not list them.
func (s *source) listGroups(ctx context.Context, chosen selection, found *findings) map[string]string {
	groups := map[string]string{}
	for _, shard := range s.RequestSharded(ctx, kmsg.NewPtrListGroupsRequest()) {
		if shard.Err != nil {
			found.problem("%v", s.explain(shard.Err))
			continue
		}
		response := shard.Resp.(*kmsg.ListGroupsResponse)
		if response.ErrorCode != 0 {
			found.problem("the source's groups cannot be listed: %v", kerr.ErrorForCode(response.ErrorCode))
		}
		for _, listed := range response.Groups {
			if !strings.EqualFold(listed.GroupType, "share") {
				groups[listed.Group] = listed.GroupState
			} else if chosen(listed.Group) {
				found.leaveOut("share group %.200q: set its start with kafka-share-groups --reset-offsets", listed.Group)
			}
		}
	}
	return groups
}

// fetch returns the source's offsets on the mirrors, of those groups that have any.
func (c *offsetCopy) fetch(ctx context.Context, groups []string) map[string][]group.MirroredOffset {
	offsets := map[string][]group.MirroredOffset{}
	for name, response := range kadm.NewClient(c.source.Client).FetchManyOffsets(ctx, groups...) {
		err := response.Err
		response.Fetched.Each(func(o kadm.OffsetResponse) {
			if topic := c.mirrors[o.Topic]; topic == nil || o.Partition >= topic.PartitionCount {
				return
			} else if err = cmp.Or(err, o.Err); o.Err == nil && o.At >= 0 {
				key := metadata.TopicIDPartition{Topic: topic.ID, Partition: o.Partition}
				offsets[name] = append(offsets[name], group.MirroredOffset{Key: key, Offset: o.At, Metadata: o.Metadata})
			}
		})
		if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
			c.problem("the source does not give the offsets of group %.200q: %v", name, err)
		}
	}
	return offsets
}

// completeStates asks for the states that the source has not listed.
func (c *offsetCopy) completeStates(ctx context.Context, names []string, states map[string]string) {
	if unknown := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return states[name] != "" }); len(unknown) > 0 {
		described, _ := kadm.NewClient(c.source.Client).DescribeGroups(ctx, unknown...) // One that is missing counts as active.
		for name, g := range described {
			states[name] = g.State
		}
	}
}

func (c *offsetCopy) commit(ctx context.Context, offsets map[string][]group.MirroredOffset) {
	if c.ends == nil && len(offsets) > 0 {
		c.ends = map[topicPartition]int64{}
		for name, status := range c.service.gatherStatus(ctx, c.link.Name, c.Topics).partitions {
			if status.Confirmed || c.CheckOnly && status.Paused {
				c.ends[name] = status.End
			}
		}
	}
	var commits errgroup.Group
	var mu sync.Mutex
	commits.SetLimit(parallelCommits)
	image := c.image()
	for _, name := range slices.Sorted(maps.Keys(offsets)) {
		limited := c.limit(image, offsets[name])
		commits.Go(func() error {
			differing, err := c.service.Groups.CommitMirrored(ctx, name, limited, c.CheckOnly)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				c.problem("the offsets of group %.200q cannot be stored: %v", name, err)
			} else if len(differing) > 0 {
				first := differing[0]
				c.result.Differing = append(c.result.Differing, fmt.Sprintf("group %.200q has other offsets than at the source in %d partition(s), such as %s, "+
					"where the source has %d", name, len(differing), nameOf(image, first.Key), first.Offset))
			}
			return nil
		})
	}
	_ = commits.Wait() // Each error is a problem.
}

func nameOf(image *metadata.Image, key metadata.TopicIDPartition) (name topicPartition) {
	if topic := image.Topic(key.Topic); topic != nil {
		name = topicPartition{topic.Name, key.Partition}
	}
	return name
}

// limit lowers each offset to its mirror's end, from which a consumer would otherwise skip the records that are written
// after a failover. It drops those of partitions whose records may not be the source's.
func (c *offsetCopy) limit(image *metadata.Image, offsets []group.MirroredOffset) (limited []group.MirroredOffset) {
	for _, offset := range offsets {
		name := nameOf(image, offset.Key)
		if end, known := c.ends[name]; known {
			offset.Offset = min(offset.Offset, end)
			limited = append(limited, offset)
		} else if c.Final {
			c.problem("%s is not being copied at the moment", name)
		} else if state := image.Partition(offset.Key); state != nil && state.Mirror.Copying() {
			c.result.Partial = true
		}
	}
	return limited
}
