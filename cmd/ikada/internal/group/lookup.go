package group

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// group is a described group and its name.
type group struct {
	admin.Group
	Name string
}

var errNoGroup = errors.New("no such group")

func lookUp(ctx context.Context, c *client.Client, name string) (group, error) {
	g := c.Ikada.Groups(ctx, name)[name]
	if errors.Is(g.Err, kerr.GroupIDNotFound) {
		return group{}, errNoGroup
	} else if g.Err != nil {
		return group{}, fmt.Errorf("cannot describe group %q: %w", name, g.Err)
	}
	return group{g, name}, nil
}

func lookUpExisting(ctx context.Context, c *client.Client, name string) (group, error) {
	g, err := lookUp(ctx, c, name)
	if errors.Is(err, errNoGroup) {
		err = c.Missing(ctx, operations.Groups, name)
	}
	return g, err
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
