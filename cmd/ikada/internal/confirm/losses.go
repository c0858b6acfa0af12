package confirm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// This file says what each command loses. Where a look-up fails, the question is asked with less detail, and never
// left out. Only a name that does not exist is an error, since nobody should confirm a slip and then be told of it.

func says(sentence string) func(context.Context, call) ([]string, error) {
	return func(context.Context, call) ([]string, error) { return []string{sentence}, nil }
}

func (c call) names() []string { return slices.Compact(slices.Sorted(slices.Values(c.args))) }

// selection repeats the command's own flags that were given, as they say what it acts on.
func (c call) selection() string {
	var given []string
	c.cmd.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && flag.Name != "output" {
			given = append(given, strings.TrimSuffix("--"+flag.Name+" "+strings.Trim(flag.Value.String(), "[]"), " true"))
		}
	})
	return strings.Join(given, " ")
}

func topicsLost(ctx context.Context, c call) (losses []string, _ error) {
	topics, _ := c.Admin.ListTopicsWithInternal(ctx, c.names()...)
	for _, name := range c.names() {
		if err := topics[name].Err; errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.InvalidTopicException) {
			return nil, c.Missing(ctx, operations.Topics, name)
		}
	}
	bounds, _ := c.Bounds(ctx, c.names()...)
	for _, name := range c.names() {
		partitions := topics[name].Partitions
		records, known := int64(0), len(partitions) > 0
		for partition := range partitions {
			start, end := bounds.Of(name, partition)
			if known = known && start != nil && end != nil; known {
				records += *end - *start
			}
		}
		held := "all of its records, whose number is not known"
		if known { // Compaction and transactions leave offsets that have no record.
			held = fmt.Sprintf("up to %s record(s) in %d partition(s)", humanize.Comma(records), len(partitions))
		}
		losses = append(losses, fmt.Sprintf("Topic %q is deleted, with %s.", name, held))
	}
	return losses, nil
}

func alterationLoss(ctx context.Context, c call) ([]string, error) {
	name := c.args[0]
	topic, err := c.Topic(ctx, name)
	if errors.Is(err, kerr.ResourceNotFound) {
		return nil, err
	}
	if c.cmd.Flags().Changed("partitions") {
		if wanted, _ := strconv.Atoi(c.flag("partitions")); err == nil && wanted <= len(topic.Partitions) {
			return nil, nil // The cluster refuses that.
		}
		return []string{fmt.Sprintf("Topic %q grows to %s partitions, which cannot be undone. A key may then go to another partition than its earlier records.",
			name, c.flag("partitions"))}, nil
	}
	if wanted, _ := strconv.Atoi(c.flag("replication-factor")); err == nil && wanted >= topic.Partitions.NumReplicas() {
		return nil, nil
	}
	return []string{fmt.Sprintf("Topic %q keeps only %s replica(s) of each partition, and the others are deleted.", name, c.flag("replication-factor"))}, nil
}

func groupsLost(ctx context.Context, c call) (losses []string, _ error) {
	groups := c.Ikada.Groups(ctx, c.names()...)
	offsets := c.Ikada.Offsets(ctx, groups)
	for _, name := range c.names() {
		if errors.Is(groups[name].Err, kerr.GroupIDNotFound) {
			return nil, c.Missing(ctx, operations.Groups, name)
		}
		held := "its offsets"
		if topics := offsets[name].Topics; len(topics) > 0 && offsets[name].Err == nil {
			held += " in " + strings.Join(slices.Sorted(maps.Keys(topics)), ", ")
		}
		losses = append(losses, fmt.Sprintf("Group %q is deleted, with %s.", name, held))
	}
	return losses, nil
}

func transactionLost(_ context.Context, c call) ([]string, error) {
	if len(c.args) > 0 {
		return []string{fmt.Sprintf("The open transaction of %q is aborted with its records, and its producer is fenced.", c.args[0])}, nil
	}
	return []string{fmt.Sprintf("The transaction at %s is aborted with its records.", c.selection())}, nil
}

func passwordLost(ctx context.Context, c call) ([]string, error) {
	name := c.args[0]
	users, _ := c.Admin.DescribeUserSCRAMs(ctx, name)
	if errors.Is(users[name].Err, kerr.ResourceNotFound) || c.flag("keep-old") != "0s" {
		return nil, nil
	}
	return []string{fmt.Sprintf("The old password of user %q stops working, and its connections are closed. --keep-old avoids that.", name)}, nil
}

func usersLost(_ context.Context, c call) (losses []string, _ error) {
	for _, name := range c.names() {
		losses = append(losses, fmt.Sprintf("User %q is deleted, and its connections are closed.", name))
	}
	return losses, nil
}

func aclsLost(_ context.Context, c call) ([]string, error) {
	effect := "clients lose the access that it allows"
	if c.is("deny") {
		effect = "clients may gain the access that it denies"
	}
	return []string{fmt.Sprintf("Every ACL that matches %s is deleted, and %s.", c.selection(), effect)}, nil
}

func quotaLost(_ context.Context, c call) ([]string, error) {
	return []string{fmt.Sprintf("The quota for %s is deleted, and no longer limits those clients.", c.selection())}, nil
}

func uncleanElectionLoss(ctx context.Context, c call) ([]string, error) {
	partitions, _ := c.cmd.Flags().GetInt32Slice("partition")
	chosen, err := c.Choose(ctx, c.args, partitions)
	if errors.Is(err, kerr.ResourceNotFound) {
		return nil, err
	}
	losses := []string{"Acknowledged records that only a missing replica has are lost for good, in each chosen partition that has no leader."}
	layout, _ := c.Layout(ctx)
	for _, p := range slices.SortedFunc(maps.Keys(layout), operations.Partition.Compare) {
		if layout[p].Leader < 0 && (chosen == nil || chosen.Lookup(p.Topic, p.Index)) {
			losses = append(losses, fmt.Sprintf("  %s has none now", p))
		}
	}
	return losses, nil
}

// broker describes the broker that the first argument names, as far as that can be found out.
func (c call) broker(ctx context.Context) (b admin.Broker, title string, err error) {
	title = "Broker " + c.args[0]
	status, statusErr := c.Ikada.QuickStatus(ctx)
	id, parseErr := strconv.ParseInt(strings.TrimSpace(c.args[0]), 10, 32)
	if statusErr != nil || parseErr != nil {
		return b, title, nil
	}
	b, err = operations.Registered(status, int32(id))
	return b, fmt.Sprintf("%s (%s, %s, %d replica(s))", title, b.Address, b.State, b.Replicas), err
}

func decommissionLoss(ctx context.Context, c call) ([]string, error) {
	b, title, err := c.broker(ctx)
	if err != nil || b.Draining { // A repeat only waits.
		return nil, err
	}
	return []string{title + " gives its replicas to other brokers, leaves the cluster for good, and exits."}, nil
}

func removalLoss(ctx context.Context, c call) ([]string, error) {
	_, title, err := c.broker(ctx)
	losses := []string{title + " is removed, and can never rejoin with its data."}
	if c.is("accept-loss") {
		losses = append(losses, "Acknowledged records that only it has are lost for good.")
	}
	return losses, err
}

func finalizationLoss(ctx context.Context, c call) ([]string, error) {
	from := ""
	if status, err := c.Ikada.QuickStatus(ctx); err == nil {
		if !slices.ContainsFunc(status.Brokers, func(b admin.Broker) bool { return b.MaxLevel > status.Level }) {
			return nil, nil
		}
		from = fmt.Sprint(" from ", status.Level)
	}
	return []string{"The cluster's level rises" + from + ", which cannot be undone. A binary that lacks the new level can never run in it again."}, nil
}

func directoryLost(_ context.Context, c call) ([]string, error) {
	return []string{fmt.Sprintf("The broker gives up %s at its next start, with any records that no other broker has.", c.args[0])}, nil
}

// aboutLink puts what is known of the link before the consequence. Its lag is what a failover leaves behind.
func aboutLink(consequence string) func(context.Context, call) ([]string, error) {
	return func(ctx context.Context, c call) ([]string, error) {
		title := fmt.Sprintf("Link %q", c.args[0])
		if links, err := c.Ikada.Links(ctx, admin.LinkQuery{Name: c.args[0]}); err == nil && len(links) == 1 {
			link := links[0]
			title += fmt.Sprintf(" from %s is %s, with %d topic(s)", strings.Join(link.Source, ","), link.State, len(link.Mirrors))
			if link.State != admin.LinkEnded {
				title += fmt.Sprintf(", and was last seen %s record(s) behind", humanize.Comma(link.Lag.Records))
			}
			if link.Lag.Unknown > 0 {
				title += fmt.Sprintf("; for %d partition(s) that is not known", link.Lag.Unknown)
			}
		}
		if topics := c.flag("topics"); topics != "" {
			title += "; this concerns the topics that match " + topics
		}
		return []string{title + ".", consequence}, nil
	}
}
