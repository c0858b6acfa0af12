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
	noun, command string
	list          func(context.Context, *Client) ([]string, error)
}

// The kinds of name.
var (
	Topics = Names{"topic", "topic", func(ctx context.Context, c *Client) ([]string, error) {
		topics, err := c.Admin.ListTopicsWithInternal(ctx)
		// The client's cache may add the names that it has just failed to find.
		return slices.DeleteFunc(topics.Names(), func(name string) bool { return topics[name].Err != nil }), err
	}}
	Groups = Names{"group", "group", func(ctx context.Context, c *Client) ([]string, error) {
		groups, err := c.Admin.ListGroups(ctx)
		return groups.Groups(), err
	}}
	Transactions = Names{"transactional ID", "txn", func(ctx context.Context, c *Client) ([]string, error) {
		listed, err := c.Admin.ListTransactions(ctx, nil, nil)
		return listed.TransactionalIDs(), err
	}}
)

// courtesyTimeout bounds the look-ups that only improve a message or complete a word.
const courtesyTimeout = 3 * time.Second

// Missing is the error for a name that the cluster does not have.
func (c *Client) Missing(ctx context.Context, kind Names, name string) error {
	ctx, cancel := context.WithTimeout(ctx, courtesyTimeout)
	defer cancel()
	known, _ := kind.list(ctx, c)
	if near, found := NearName(name, known); found {
		return fmt.Errorf("%s %q does not exist; did you mean %q?", kind.noun, name, near)
	}
	return fmt.Errorf("%s %q does not exist; 'ikada %s list' shows those that do", kind.noun, name, kind.command)
}

// NearName finds what a mistyped name may have been meant as.
func NearName(name string, known []string) (near string, found bool) {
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
		given := func(name string) bool { return slices.Contains(args, name) }
		return slices.DeleteFunc(f.Offer(cmd, prefix, kind.list), given), cobra.ShellCompDirectiveNoFileComp
	}
}

// Offer gives those of the words from list that can complete a prefix.
func (f *Flags) Offer(cmd *cobra.Command, prefix string, list func(context.Context, *Client) ([]string, error)) (words []string) {
	quick := Flags{courtesyTimeout, f.bootstrap, f.security}
	// Without a cluster there is nothing to offer, and no place for an error.
	_ = quick.Run(cmd.Context(), func(ctx context.Context, c *Client) (err error) {
		words, err = list(ctx, c)
		return err
	})
	return slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, prefix) || output.Escape(word) != word })
}
