package decide

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

const (
	maxTopicNameLength = 249
	// maxDirNameLength is the longest name that common file systems allow.
	maxDirNameLength = 255
)

// checkDirName refuses a partition count at which the last partition's directory could not be named.
func checkDirName(topic string, partitions int) error {
	if name := fmt.Sprintf("%s-%d", topic, partitions-1); len(name) > maxDirNameLength {
		return kafkaerr.New(kerr.InvalidPartitions, "the directory of partition %d would have a name of more than %d characters; use fewer partitions, or a shorter topic name",
			partitions-1, maxDirNameLength)
	}
	return nil
}

func checkFactor(factor int, brokers []*candidate) error {
	switch {
	case factor < 1:
		return kafkaerr.New(kerr.InvalidReplicationFactor, "the replication factor must be at least 1, or -1 for the default, not %d", factor)
	case factor > len(brokers):
		return kafkaerr.New(kerr.InvalidReplicationFactor, "a replication factor of %d needs as many brokers, but the cluster has %d", factor, len(brokers))
	case !slices.ContainsFunc(brokers, func(b *candidate) bool { return b.live }):
		return kafkaerr.New(kerr.InvalidReplicationFactor, "no broker is live")
	}
	return nil
}

// checkAssignment validates the replicas of new partitions, which are numbered from first on.
func checkAssignment(d *Draft, assignment [][]int32, first, factor int) error {
	for i, replicas := range assignment {
		problem := assignmentProblem(d, replicas, nil)
		switch {
		case problem != "":
		case len(replicas) != factor:
			problem = fmt.Sprintf("has %d replicas, but partition 0 has %d", len(replicas), factor)
		case !slices.ContainsFunc(replicas, d.isLive):
			problem = "is assigned to no live broker"
		default:
			continue
		}
		return kafkaerr.New(kerr.InvalidReplicaAssignment, "partition %d %s", first+i, problem)
	}
	return nil
}

// assignmentProblem describes what is wrong with assigning replicas to a partition that has the
// current ones, as the end of a sentence. It returns "" if nothing is.
func assignmentProblem(d *Draft, replicas, current []int32) string {
	for position, id := range replicas {
		switch broker := d.image.Broker(id); {
		case broker == nil:
			return fmt.Sprintf("is assigned to broker %d, which is not registered", id)
		case slices.Contains(replicas[:position], id):
			return fmt.Sprintf("is assigned to broker %d twice", id)
		case broker.Draining && !slices.Contains(current, id):
			return fmt.Sprintf("is assigned to broker %d, which is being decommissioned", id)
		case broker.Draining && len(replicas) > len(NonDrainingBrokers(d.image)):
			return fmt.Sprintf("would have too many replicas for broker %d to be decommissioned", id)
		}
	}
	if len(replicas) == 0 {
		return "has no replicas"
	}
	return ""
}

// CheckTopicName returns an error for a name that is not valid for a topic.
func CheckTopicName(name string) error {
	illegal := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("._-", r)
	}
	switch {
	case name == "" || name == "." || name == "..":
		return kafkaerr.New(kerr.InvalidTopicException, "a topic cannot be named %q", name)
	case strings.ContainsFunc(name, illegal):
		return kafkaerr.New(kerr.InvalidTopicException, "topic name %.300q may hold only ASCII letters, digits, '.', '_' and '-'", name)
	case len(name) > maxTopicNameLength:
		return kafkaerr.New(kerr.InvalidTopicException, "a topic name has at most %d characters, not %d", maxTopicNameLength, len(name))
	case name == "__cluster_metadata":
		return kafkaerr.New(kerr.InvalidRequest, "the name %s is reserved for the metadata log", name)
	}
	return nil
}

func checkNameIsFree(image *metadata.Image, name string) error {
	switch other := image.CollidingTopic(name); {
	case other == nil:
		return nil
	case other.Name == name:
		return kafkaerr.New(kerr.TopicAlreadyExists, "Topic '%s' already exists.", name)
	default:
		return kafkaerr.New(kerr.InvalidTopicException, "topic %q collides with topic %q: '.' and '_' are the same in metric names", name, other.Name)
	}
}

// checkTopicOverrides validates a topic's overrides, and returns them in canonical form. A coordinator's
// topic always gets cleanup.policy=compact, and cannot be told not to sync.
func checkTopicOverrides(d *Draft, name string, values map[string]string) (map[string]string, error) {
	normal, err := config.CheckTopic(values)
	if err = cmp.Or(err, config.CheckLevel(config.OfTopic, normal, d.image.Cluster().Level)); err != nil || !internaltopic.HasCoordinator(name) {
		return normal, err
	}
	if messages, set := normal["flush.messages"]; set && messages != "1" && internaltopic.AlwaysSyncs(name, d.image.Cluster().Level) {
		return nil, kafkaerr.New(kerr.InvalidConfig, "%s is always synced, so its flush.messages cannot be %s; leave that setting out, or set it to 1", name, messages)
	}
	const key, compact = "cleanup.policy", "compact"
	if policy, set := normal[key]; set && policy != compact {
		return nil, kafkaerr.New(kerr.InvalidConfig, "the %s of %s must be %s: retention would delete the state of quiet groups and producers", key, name, compact)
	}
	compacted := map[string]string{key: compact}
	maps.Copy(compacted, normal)
	return compacted, nil
}
