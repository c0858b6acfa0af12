package api

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// authorizeDeadLetters checks a change of a group's settings, because the broker writes dead letters without regard
// to ACLs. Naming their topic needs WRITE on it. Copies may come from any topic that the group will ever read, so
// turning them on, or sending them elsewhere, needs ALTER on the cluster, with which a user can grant itself any ACL.
func (h *configHandler) authorizeDeadLetters(c *caller, change *decide.ConfigChange) error {
	var topic string
	var copies, editsCopies bool
	for _, edit := range change.Edits {
		value, sets := strings.TrimSpace(edit.Value), edit.Op != kmsg.IncrementalAlterConfigOpDelete
		switch {
		case edit.Key == config.DeadLetterTopicKey && sets:
			topic = value
		case edit.Key == config.DeadLetterCopyKey:
			copies, editsCopies = sets && !strings.EqualFold(value, "false"), true
		}
	}
	if topic != "" {
		if err := c.authorize(opWrite, auth.Topic(topic)); err != nil {
			return kafkaerr.New(kerr.TopicAuthorizationFailed, "cannot set %s: %v", config.DeadLetterTopicKey, err)
		}
	}
	if topic != "" && !editsCopies && !change.Replace && !c.may(opAlter, auth.Cluster) {
		copies = h.image().GroupOverrides(change.Resource.Name)[config.DeadLetterCopyKey] == "true"
		// Copies may have been turned on without this broker knowing it yet. They must not follow the new name.
		change.Edits = append(change.Edits, decide.ConfigEdit{Key: config.DeadLetterCopyKey, Op: kmsg.IncrementalAlterConfigOpDelete})
	}
	if copies {
		if err := c.authorize(opAlter, auth.Cluster); err != nil {
			return kafkaerr.New(kerr.ClusterAuthorizationFailed, "cannot have records copied to a dead-letter topic (%s): %v", config.DeadLetterCopyKey, err)
		}
	}
	return nil
}
