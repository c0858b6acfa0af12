package group

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
)

// group is what the two group protocols have in common.
type group struct {
	summary
	Assignor string   `json:"assignor"`
	Members  []member `json:"members"`
}

type member struct {
	MemberID   string             `json:"member_id"`
	InstanceID *string            `json:"instance_id"`
	ClientID   string             `json:"client_id"`
	Host       string             `json:"host"`
	Assignment map[string][]int32 `json:"assignment"`
}

func newMember(id string, instance *string, clientID, host string, assigned kadm.TopicsSet) member {
	m := member{id, instance, clientID, strings.TrimPrefix(host, "/"), map[string][]int32{}}
	for topic, partitions := range assigned {
		if len(partitions) > 0 {
			m.Assignment[topic] = slices.Sorted(maps.Keys(partitions))
		}
	}
	return m
}

var errNoGroup = errors.New("no such group")

// lookUp asks by the classic protocol first, which every broker knows and which reports a
// group of the other one as missing.
func lookUp(ctx context.Context, c *client.Client, name string) (group, error) {
	g, err := lookUpClassic(ctx, c.Admin, name)
	if errors.Is(err, kerr.GroupIDNotFound) {
		g, err = lookUpConsumer(ctx, c.Admin, name)
	}
	if errors.Is(err, kerr.GroupIDNotFound) {
		return group{}, errNoGroup
	} else if err != nil {
		return group{}, fmt.Errorf("cannot describe group %q: %w", name, err)
	}
	slices.SortFunc(g.Members, func(a, b member) int { return strings.Compare(a.MemberID, b.MemberID) })
	return g, nil
}

func lookUpExisting(ctx context.Context, c *client.Client, name string) (group, error) {
	g, err := lookUp(ctx, c, name)
	if errors.Is(err, errNoGroup) {
		err = c.Missing(ctx, client.Groups, name)
	}
	return g, err
}

func lookUpClassic(ctx context.Context, admin *kadm.Client, name string) (group, error) {
	groups, err := admin.DescribeGroups(ctx, name)
	d := groups[name]
	if d.State == "Dead" && d.Err == nil { // how older versions of the request say so
		d.Err = kerr.GroupIDNotFound
	}
	g := group{summary{name, classicType, d.ProtocolType, d.State, d.Coordinator.NodeID}, d.Protocol, []member{}}
	for _, m := range d.Members {
		assigned := kadm.TopicsSet{}
		if assignment, ok := m.Assigned.AsConsumer(); ok {
			for _, topic := range assignment.Topics {
				assigned.Add(topic.Topic, topic.Partitions...)
			}
		}
		g.Members = append(g.Members, newMember(m.MemberID, m.InstanceID, m.ClientID, m.ClientHost, assigned))
	}
	return g, cmp.Or(err, d.Err)
}

func lookUpConsumer(ctx context.Context, admin *kadm.Client, name string) (group, error) {
	groups, err := admin.DescribeConsumerGroups(ctx, name)
	d := groups[name]
	g := group{summary{name, consumerType, "consumer", d.State, d.Coordinator.NodeID}, d.AssignorName, []member{}}
	for _, m := range d.Members {
		g.Members = append(g.Members, newMember(m.MemberID, m.InstanceID, m.ClientID, m.ClientHost, m.Assignment))
	}
	return g, cmp.Or(err, d.Err)
}

// requireIdle refuses an action that members would undo or be harmed by.
func (g group) requireIdle(action string) error {
	if len(g.Members) == 0 {
		return nil
	}
	first := g.Members[0]
	return fmt.Errorf("group %q is active, with %d member(s) such as client %q on %s; stop its consumers before you %s",
		g.Name, len(g.Members), first.ClientID, first.Host, action)
}
