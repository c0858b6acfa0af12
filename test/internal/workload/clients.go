package workload

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/ikada-io/ikada/internal/version"
)

// originalTransactor names the client that uses the transaction protocol from before KIP-890.
const originalTransactor = "original-transactor"

// A role describes one of the clients.
type role struct {
	name string
	// run works until ctx ends, or until it needs a new franz-go client.
	run func(context.Context, *actor) error
	// writes are the topics to which it produces.
	writes []topic
	// needs are topics of which one must have a producer, or the client can achieve nothing.
	needs []topic
	// group is the group of which it is a member, if that group's offsets say what it has read.
	group group
	// shares is set for a member of the share group.
	shares bool
	// level is the lowest cluster level at which it can work.
	level int32
}

var roles = []role{
	{name: "plain-producer", run: producer(plain), writes: []topic{plain}},
	{name: "unsynced-producer", run: producer(unsynced), writes: []topic{unsynced}},
	{name: "compacted-producer", run: producer(compacted), writes: []topic{compacted}},
	{name: "expiring-producer", run: producer(expiring), writes: []topic{expiring}},
	{name: "acks-1-producer", run: leaderAckProducer(plain), writes: []topic{plain}},
	{name: "transactor", run: transactor(), writes: []topic{ledger, compacted}},
	{name: originalTransactor, run: transactor(kgo.MaxVersions(kversion.V3_7_0())), writes: []topic{ledger, compacted}},
	{name: "transformer-1", run: transformer, writes: []topic{derived}, needs: []topic{ledger}, group: transformGroup},
	{name: "transformer-2", run: transformer, writes: []topic{derived}, needs: []topic{ledger}, group: transformGroup},
	{name: "committed-reader", run: tailReader(false), needs: readable},
	{name: "uncommitted-reader", run: tailReader(true), needs: readable},
	{name: "rereader", run: rereader, needs: readable},
	{name: "classic-member-1", run: member(classicGroup), needs: []topic{plain}, group: classicGroup},
	{name: "classic-member-2", run: member(classicGroup), needs: []topic{plain}, group: classicGroup},
	{name: "consumer-member-1", run: member(consumerGroup, kgo.ServerSideBalancer()), needs: []topic{derived}, group: consumerGroup},
	{name: "consumer-member-2", run: member(consumerGroup, kgo.ServerSideBalancer()), needs: []topic{derived}, group: consumerGroup},
	{name: "share-member-1", run: shareMember, needs: shared, shares: true, level: version.LevelShareGroups},
	{name: "share-member-2", run: shareMember, needs: shared, shares: true, level: version.LevelShareGroups},
	{name: "streams-member-1", run: streamsMember, needs: []topic{plain}, level: version.LevelStreamsGroups},
	{name: "streams-member-2", run: streamsMember, needs: []topic{plain}, level: version.LevelStreamsGroups},
	{name: "log-end-watcher", run: watchLogEnds, needs: topics},
	{name: "standalone-committer", run: commitWithoutMembers, needs: []topic{plain}},
}

// Names lists the clients.
func Names() []string { return NamesAt(version.MaxLevel) }

// NamesAt lists the clients that can work at a cluster level.
func NamesAt(level int32) []string {
	var names []string
	for _, r := range roles {
		if r.level <= level {
			names = append(names, r.name)
		}
	}
	return names
}

// Expendable lists the topics of the named clients that can lose records with no effect on any other topic,
// because no transaction writes to them and no group reads them.
func Expendable(names []string) (expendable []string) {
	chosen, _ := choose(names) // Start reports an unknown name.
	for _, t := range topicsOf(chosen) {
		dependsOn := func(r role) bool {
			isTransactor := len(r.writes) > 1
			return (isTransactor || r.shares || r.group.name != "") && len(among([]topic{t}, slices.Concat(r.writes, r.needs))) > 0
		}
		if !slices.ContainsFunc(chosen, dependsOn) {
			expendable = append(expendable, t.name)
		}
	}
	return expendable
}

// choose returns the roles of the named clients, or all roles if there are no names. Where a client would have
// nothing to read, it adds a producer.
func choose(names []string) ([]role, error) {
	if len(names) == 0 {
		return roles, nil
	}
	for _, name := range names {
		if !slices.Contains(Names(), name) {
			return nil, fmt.Errorf("there is no client %q: choose from %s", name, strings.Join(Names(), ", "))
		}
	}
	chosen := slices.DeleteFunc(slices.Clone(roles), func(r role) bool { return !slices.Contains(names, r.name) })
	for i := 0; i < len(chosen); i++ { // a producer that is added may have needs too
		needs := chosen[i].needs
		supplies := func(r role) bool { return len(among(r.writes, needs)) > 0 }
		if len(needs) > 0 && !slices.ContainsFunc(chosen, supplies) {
			chosen = append(chosen, roles[slices.IndexFunc(roles, supplies)])
		}
	}
	return chosen, nil
}

// topicsOf returns the topics to which the clients produce.
func topicsOf(chosen []role) []topic {
	var written []topic
	for _, r := range chosen {
		written = append(written, r.writes...)
	}
	return among(topics, written)
}

// groupsOf returns the groups of which the clients are members.
func groupsOf(chosen []role) []group {
	var groups []group
	for _, r := range chosen {
		if r.group.name != "" && !slices.ContainsFunc(groups, func(g group) bool { return g.name == r.group.name }) {
			groups = append(groups, r.group)
		}
	}
	return groups
}

// among returns the topics that are in both lists, in the order of the first.
func among(some, others []topic) []topic {
	return slices.DeleteFunc(slices.Clone(some), func(t topic) bool {
		return !slices.ContainsFunc(others, func(other topic) bool { return other.name == t.name })
	})
}
