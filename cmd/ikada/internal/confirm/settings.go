package confirm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	settingscmd "github.com/ikada-io/ikada/cmd/ikada/internal/settings"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/operations/settings"
)

// This file finds the changes of settings that delete records. It judges them as the console does.

const unchecked = "The settings in force cannot be read now, so it is not known whether this change deletes records."

// edits returns what a config command is asked to change.
func (c call) edits() []settings.Edit {
	unset, _ := c.cmd.Flags().GetStringSlice("unset")
	return settingscmd.Edits(c.args, unset)
}

func editsSettings(c call) bool { return len(c.edits()) > 0 }

func topicSettingsLoss(ctx context.Context, c call) ([]string, error) {
	topic, err := c.Topic(ctx, c.args[0])
	if errors.Is(err, kerr.ResourceNotFound) {
		return nil, err
	}
	resource := settings.Topic(c.Cluster, c.args[0])
	inForce, err := resource.Read(ctx)
	if err != nil {
		return []string{unchecked}, nil
	}
	preview, err := resource.PreviewTopic(ctx, inForce, topic.Partitions.NumReplicas(), c.edits())
	if refusal, refused := errors.AsType[*kafkaerr.Error](err); refused && !kerr.IsRetriable(refusal) {
		return nil, err
	} else if err != nil {
		return []string{unchecked}, nil
	}
	if len(preview.Losses) == 0 {
		return nil, nil
	}
	var lines []string
	for _, change := range preview.Changes {
		lines = append(lines, fmt.Sprintf("%s of topic %q goes from %s to %s.", change.Name, c.args[0], inWords(change.Before), inWords(change.After)))
	}
	return append(preview.Losses, lines...), nil
}

func inWords(value *settings.Value) string {
	if value == nil {
		return "the default"
	}
	return cmp.Or(value.Human, "nothing")
}

func brokerSettingsLoss(ctx context.Context, c call) ([]string, error) {
	id, err := strconv.ParseInt(strings.TrimSpace(c.args[0]), 10, 32)
	if err != nil {
		return nil, nil // The command refuses that.
	}
	return defaultsLoss(ctx, c, settings.Broker(c.Cluster, int32(id)), int32(id)), nil
}

func clusterSettingsLoss(ctx context.Context, c call) ([]string, error) {
	brokers, err := c.Admin.ListBrokers(ctx)
	if err != nil {
		return []string{unchecked}, nil
	}
	return defaultsLoss(ctx, c, settings.Cluster(c.Cluster), brokers.NodeIDs()...), nil
}

// defaultsLoss compares the edits with the settings of each of the brokers, since their files may differ.
func defaultsLoss(ctx context.Context, c call, edited settings.Resource, brokers ...int32) []string {
	found, failures, edits := make([][]string, len(brokers)), make([]error, len(brokers)), c.edits()
	var reading sync.WaitGroup
	for i, id := range brokers {
		reading.Go(func() {
			var inForce settings.InForce
			if inForce, failures[i] = settings.Broker(c.Cluster, id).Read(ctx); failures[i] == nil {
				found[i] = edited.DefaultLosses(inForce, edits)
			}
		})
	}
	reading.Wait()
	losses := slices.Compact(slices.Sorted(slices.Values(slices.Concat(found...))))
	if len(losses) > 0 {
		return append([]string{"This applies to every topic that does not override the setting."}, losses...)
	} else if !slices.Contains(failures, nil) {
		return []string{unchecked}
	}
	return nil
}
