package groups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// List summarizes the groups of the brokers that answer soon, in order of name. The warnings say what is missing.
// A topic, if one is given, is as for Summarize.
func List(ctx context.Context, c *operations.Cluster, topic string) (summaries []Summary, warnings []error, err error) {
	if topic != "" {
		if _, err := c.Topic(ctx, topic); err != nil {
			return nil, nil, err
		}
	}
	brief, cancel := context.WithTimeout(ctx, c.StepTimeout())
	defer cancel()
	listed, err := c.Admin.ListGroups(brief)
	split, partial := errors.AsType[*kadm.ShardErrors](err)
	if err != nil && (!partial || split.AllFailed) {
		return nil, nil, fmt.Errorf("cannot list groups: %w", err)
	}
	if partial {
		warnings = Unlisted(split)
	}
	summaries, more := Summarize(ctx, c, listed, topic)
	return summaries, append(warnings, more...), nil
}

// Unlisted has an error for each broker that has not listed its groups.
func Unlisted(failures *kadm.ShardErrors) (errs []error) {
	for _, shard := range failures.Errs {
		errs = append(errs, fmt.Errorf("the groups that broker %d coordinates are missing: %w", shard.Broker.NodeID, shard.Err))
	}
	return errs
}

// Summarize adds their members and lag to listed groups, in order of name. The number of its requests does not grow
// with the groups. With a topic it keeps the groups that read that topic, and gives their lag in it alone.
func Summarize(ctx context.Context, c *operations.Cluster, listed kadm.ListedGroups, topic string) (summaries []Summary, warnings []error) {
	histories, warnings := askCoordinators(ctx, c, listed, admin.LagQuery{Topic: topic})
	names := slices.DeleteFunc(listed.Groups(), func(name string) bool { return histories[name] != nil && histories[name].Forbidden })
	brief, cancel := context.WithTimeout(ctx, 2*c.StepTimeout())
	defer cancel()
	described := c.Ikada.Groups(brief, names...)

	all, measurable := make([]observed, 0, len(listed)), map[string]admin.Group{}
	for _, entry := range listed.Sorted() {
		g, asked := described[entry.Group]
		if !asked {
			g.Err = kerr.GroupAuthorizationFailed
		} else if errors.Is(g.Err, kerr.GroupIDNotFound) { // It has just been deleted.
			continue
		}
		o := observed{group: group{Group: g}, history: histories[entry.Group]}
		if o.listedAs(entry); !errors.Is(g.Err, kerr.GroupAuthorizationFailed) {
			measurable[o.Name] = o.visible()
		}
		all = append(all, o)
	}
	lags, err := c.Ikada.Lag(brief, measurable, c.StepTimeout())
	if err != nil {
		warnings = append(warnings, errors.Join(fmt.Errorf("some lag is unknown: %w", err), c.Unreachable()))
	}
	summaries = make([]Summary, 0, len(all))
	var forbidden int
	for _, o := range all {
		o.lag, o.oneTopic = lags[o.Name], topic != ""
		o.lag.Topics = slices.DeleteFunc(o.lag.Topics, func(t admin.TopicLag) bool { return o.oneTopic && t.Topic != topic })
		if !o.oneTopic || len(o.lag.Topics) > 0 {
			summaries = append(summaries, o.summary())
		} else if o.lagStatus() == LagForbidden {
			forbidden++
		}
	}
	if forbidden > 0 {
		warnings = append(warnings, fmt.Errorf("%d group(s) that you may not describe may also read this topic", forbidden))
	}
	return summaries, warnings
}

// askCoordinators asks the coordinators of the listed groups side by side. Without any it asks some broker, which can
// still say that groups are missing.
func askCoordinators(ctx context.Context, c *operations.Cluster, listed kadm.ListedGroups, query admin.LagQuery) (byName map[string]*admin.GroupHistory, warnings []error) {
	coordinators := map[int32]*admin.Client{}
	for _, g := range listed {
		if coordinators[g.Coordinator] == nil {
			coordinators[g.Coordinator] = c.Ikada.At(g.Coordinator)
		}
	}
	clients := slices.Collect(maps.Values(coordinators))
	if len(clients) == 0 {
		clients = append(clients, c.Ikada)
	}
	type answer struct {
		report admin.LagReport
		err    error
	}
	answers := operations.SideBySide(clients, func(client *admin.Client) (a answer) {
		a.report, a.err = askHistory(ctx, c, client, query)
		return a
	})
	byName = make(map[string]*admin.GroupHistory, len(listed))
	var leaderless int
	var err error
	for _, a := range answers {
		leaderless, err = max(leaderless, a.report.Leaderless), cmp.Or(err, a.err)
		for i := range a.report.Groups {
			byName[a.report.Groups[i].Name] = &a.report.Groups[i]
		}
	}
	if leaderless > 0 {
		warnings = append(warnings, fmt.Errorf("groups may be missing, because their coordinators are down: %d partition(s) of __consumer_offsets have no leader", leaderless))
	}
	if err != nil {
		warnings = append(warnings, historyWarning(err))
	}
	return byName, warnings
}

func historyWarning(err error) error {
	return fmt.Errorf("a coordinator has not told the lag in seconds, or whether topics are hidden from you: %w", err)
}
