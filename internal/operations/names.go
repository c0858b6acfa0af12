package operations

import (
	"context"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/internal/admin"
)

// Names describes one kind of named thing in a cluster, such as topics, for completion and for
// suggestions.
type Names struct {
	noun, command string
	List          func(context.Context, *Cluster) ([]string, error)
}

// The kinds of name.
var (
	Topics = Names{"topic", "topic", func(ctx context.Context, c *Cluster) ([]string, error) {
		topics, err := c.TopicDetails(ctx)
		return topics.Names(), err
	}}
	Groups = Names{"group", "group", func(ctx context.Context, c *Cluster) ([]string, error) {
		var groups kadm.ListedGroups
		err := c.Routed(func(c *Cluster) (err error) {
			groups, err = c.Admin.ListGroups(ctx)
			return err
		})
		return groups.Groups(), err
	}}
	Links = Names{"link", "link", func(ctx context.Context, c *Cluster) (names []string, err error) {
		links, err := c.Ikada.Links(ctx, admin.LinkQuery{})
		for _, link := range links {
			names = append(names, link.Name)
		}
		return names, err
	}}
	Transactions = Names{"transactional ID", "txn", func(ctx context.Context, c *Cluster) ([]string, error) {
		listed, err := c.Admin.ListTransactions(ctx, nil, nil)
		return listed.TransactionalIDs(), err
	}}
)

// SuggestionTimeout bounds the look-ups that only improve a message or complete a word.
const SuggestionTimeout = 3 * time.Second

// Missing is the error for a name that the cluster does not have.
func (c *Cluster) Missing(ctx context.Context, kind Names, name string) error {
	ctx, cancel := context.WithTimeout(ctx, SuggestionTimeout)
	defer cancel()
	known, _ := kind.List(ctx, c)
	if near, found := NearName(name, known); found {
		return NotFound("%s %q does not exist; did you mean %q?", kind.noun, name, near)
	}
	return NotFound("%s %q does not exist; 'ikada %s list' shows those that do", kind.noun, name, kind.command)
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
