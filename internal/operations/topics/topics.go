// Package topics lists, creates, changes, trims and deletes topics.
package topics

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// Summary is what the metadata says of a topic.
type Summary struct {
	Name              string  `json:"name"`
	ID                string  `json:"id"`
	Internal          bool    `json:"internal"`
	PartitionCount    int     `json:"partition_count"`
	ReplicationFactor int     `json:"replication_factor" doc:"That of partition 0, or of its target during a reassignment."`
	MirrorOf          *string `json:"mirror_of" doc:"The link of which it is a read-only mirror, or null."`
}

// Found is a topic that has been looked up.
type Found struct {
	Summary
	Detail      kadm.TopicDetail
	Reassigning []admin.Reassignment
}

// Find looks a topic up without creating it.
func Find(ctx context.Context, c *operations.Cluster, name string) (Found, error) {
	topic, err := c.Topic(ctx, name)
	if err != nil {
		return Found{}, err
	}
	replication, err := c.Replication(ctx, kadm.TopicDetails{name: topic})
	return Found{summarize(topic, replication), topic, replication.Reassigning}, err
}

// May reports whether the ACLs allow the caller an operation on the topic. Asking this way records no denial.
func (f Found) May(operation kmsg.ACLOperation) bool {
	return slices.Contains(f.Detail.AuthorizedOperations, operation)
}

// RequireID fails if the topic has been replaced since somebody saw it with this ID. An empty ID is not checked.
func (f Found) RequireID(id string) error {
	if id != "" && id != f.ID {
		return operations.Conflict("topic %q has the ID %s, and not %.100q; it may have been deleted and created again", f.Name, f.ID, id)
	}
	return nil
}

func summarize(topic kadm.TopicDetail, replication admin.Replication) Summary {
	factor := cmp.Or(replication.Factors[topic.Topic], len(topic.Partitions[0].Replicas))
	s := Summary{Name: topic.Topic, ID: idText(topic.ID), Internal: topic.IsInternal, PartitionCount: len(topic.Partitions), ReplicationFactor: factor}
	if link, isMirror := replication.Mirrors[topic.Topic]; isMirror {
		s.MirrorOf = &link
	}
	return s
}

// idText spells an ID as Kafka's tools do.
func idText(id kadm.TopicID) string { return base64.RawURLEncoding.EncodeToString(id[:]) }
