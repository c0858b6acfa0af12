package client

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/ikada-io/ikada/internal/admin"
)

// Names describes one kind of named thing in a cluster, such as topics, for completion and for
// suggestions.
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
		groups, err := c.ListGroups(ctx)
		return groups.Groups(), err
	}}
	Links = Names{"link", "link", func(ctx context.Context, c *Client) (names []string, err error) {
		links, err := c.Ikada.Links(ctx, admin.LinkQuery{})
		for _, link := range links {
			names = append(names, link.Name)
		}
		return names, err
	}}
	Transactions = Names{"transactional ID", "txn", func(ctx context.Context, c *Client) ([]string, error) {
		listed, err := c.ListTransactions(ctx, nil)
		return listed.TransactionalIDs(), err
	}}
)

// suggestionTimeout bounds the look-ups that only improve a message or complete a word.
const suggestionTimeout = 3 * time.Second

// Missing is the error for a name that the cluster does not have.
func (c *Client) Missing(ctx context.Context, kind Names, name string) error {
	ctx, cancel := context.WithTimeout(ctx, suggestionTimeout)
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
