package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
)

// Topic looks a topic up without creating it. The error for a missing one suggests a near name.
func (c *Client) Topic(ctx context.Context, name string) (kadm.TopicDetail, error) {
	if name == "" {
		return kadm.TopicDetail{}, errors.New("the topic's name is empty")
	}
	topics, err := c.Admin.ListTopicsWithInternal(ctx, name)
	if err != nil {
		return kadm.TopicDetail{}, err
	}
	topic := topics[name]
	if errors.Is(topic.Err, kerr.UnknownTopicOrPartition) || errors.Is(topic.Err, kerr.InvalidTopicException) {
		return topic, c.Missing(ctx, Topics, name)
	}
	if topic.Err != nil {
		return topic, fmt.Errorf("topic %q: %w", name, topic.Err)
	}
	return topic, nil
}

// TopicConfigs returns every setting in force for a topic.
func (c *Client) TopicConfigs(ctx context.Context, name string) ([]kadm.Config, error) {
	resources, err := c.Admin.DescribeTopicConfigs(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("cannot get the settings of topic %q: %w", name, err)
	}
	topic, err := resources.On(name, func(topic *kadm.ResourceConfig) error { return Refusal(topic.Err, topic.ErrMessage) })
	return topic.Configs, err
}

// Partitions returns the chosen partitions of topic in order, or all if none is chosen.
func Partitions(topic kadm.TopicDetail, chosen []int32) ([]int32, error) {
	for _, partition := range chosen {
		if _, exists := topic.Partitions[partition]; !exists {
			return nil, fmt.Errorf("topic %q has no partition %d, only 0 to %d", topic.Topic, partition, len(topic.Partitions)-1)
		}
	}
	if len(chosen) == 0 {
		chosen = topic.Partitions.Numbers()
	}
	return slices.Compact(slices.Sorted(slices.Values(chosen))), nil
}

// Names is a kind of thing that a cluster has by name.
type Names struct {
	noun string
	list func(context.Context, *kadm.Client) ([]string, error)
}

// The kinds of name.
var (
	Topics = Names{"topic", func(ctx context.Context, admin *kadm.Client) ([]string, error) {
		topics, err := admin.ListTopicsWithInternal(ctx)
		return topics.Names(), err
	}}
	Groups = Names{"group", func(ctx context.Context, admin *kadm.Client) ([]string, error) {
		groups, err := admin.ListGroups(ctx)
		return groups.Groups(), err
	}}
)

// courtesyTimeout bounds the look-ups that only improve a message or complete a word.
const courtesyTimeout = 3 * time.Second

// Missing is the error for a name that the cluster does not have.
func (c *Client) Missing(ctx context.Context, kind Names, name string) error {
	ctx, cancel := context.WithTimeout(ctx, courtesyTimeout)
	defer cancel()
	known, _ := kind.list(ctx, c.Admin)
	if near, found := nearName(name, known); found {
		return fmt.Errorf("%s %q does not exist; did you mean %q?", kind.noun, name, near)
	}
	return fmt.Errorf("%s %q does not exist; 'ikada %[1]s list' shows those that do", kind.noun, name)
}

func nearName(name string, known []string) (near string, found bool) {
	const longest = 249 // of a topic's name; keeps the comparison cheap
	least := max(2, len(name)/3) + 1
	for _, candidate := range known {
		if len(name) > longest || len(candidate) > longest {
			continue
		}
		if distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate)); distance < least {
			near, least, found = candidate, distance, true
		}
	}
	return near, found
}

// Complete offers the cluster's names of a kind to the shell.
func (f *Flags) Complete(kind Names) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		var names []string
		quick := Flags{courtesyTimeout, f.bootstrap}
		// Without a cluster there is nothing to offer, and no place for an error.
		_ = quick.Run(cmd.Context(), func(ctx context.Context, c *Client) (err error) {
			names, err = kind.list(ctx, c.Admin)
			return err
		})
		return slices.DeleteFunc(names, func(name string) bool {
			return !strings.HasPrefix(name, prefix) || slices.Contains(args, name) || output.Escape(name) != name
		}), cobra.ShellCompDirectiveNoFileComp
	}
}
