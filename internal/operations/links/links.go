// Package links has the operations on links. The brokers do a link's work, so most are a single request.
package links

import (
	"context"
	"slices"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// Describe returns the one link that the query names.
func Describe(ctx context.Context, c *operations.Cluster, query admin.LinkQuery) (admin.Link, error) {
	if query.Name == "" {
		return admin.Link{}, operations.Invalid("the link's name is empty")
	}
	links, err := c.Ikada.Links(ctx, query)
	if err != nil {
		return admin.Link{}, err
	}
	return links[0], nil
}

// Delete forgets a link that has ended. It returns the link's problems and what it has left out, after a last look
// at the source, because nothing will report them again.
func Delete(ctx context.Context, c *operations.Cluster, name string) (unresolved []string, err error) {
	link, err := Describe(ctx, c, admin.LinkQuery{Name: name, AskSource: true})
	if err != nil {
		return nil, err
	}
	return slices.Concat(link.Problems, link.LeftOut), c.Ikada.DeleteLink(ctx, name)
}
