// Package groups has the operations on consumer, share and Streams groups: their lag, their offsets and their deletion.
package groups

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/operations"
)

// group is a described group and its name.
type group struct {
	admin.Group
	Name string
}

// lookUp describes a group. The error for one that does not exist is kerr.GroupIDNotFound.
func lookUp(ctx context.Context, c *operations.Cluster, name string) (group, error) {
	var g admin.Group
	err := whileCoordinatorMoves(ctx, func() error {
		g = c.Ikada.Groups(ctx, name)[name]
		return g.Err
	})
	if err != nil {
		err = fmt.Errorf("cannot describe group %q: %w", name, err)
	}
	return group{g, name}, err
}

// lookUpExisting is lookUp with an error that suggests a name for a group that does not exist.
func lookUpExisting(ctx context.Context, c *operations.Cluster, name string) (group, error) {
	g, err := lookUp(ctx, c, name)
	if errors.Is(err, kerr.GroupIDNotFound) {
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
	return operations.Conflict("group %q is active, with %d member(s) such as client %q on %s; stop its consumers before you %s",
		g.Name, len(g.Members), first.ClientID, first.Host, action)
}

// offsets returns the group's offsets by topic and partition, in the topics that the caller may describe.
func (g group) offsets(ctx context.Context, c *operations.Cluster) (map[string]map[int32]admin.GroupOffset, error) {
	offsets := c.Ikada.Offsets(ctx, map[string]admin.Group{g.Name: g.Group})[g.Name]
	if err := offsets.FirstError(); err != nil {
		return nil, fmt.Errorf("cannot get the offsets of group %q: %w", g.Name, err)
	}
	return offsets.Topics, nil
}

// electionWait is how long a request is repeated for a coordinator that is not available, as before the first group.
const electionWait = 2 * time.Second

// whileCoordinatorMoves repeats a request while its coordinator changes or loads. The Kafka client does not do that
// for the requests of share groups, and a client in a broker has few retries for any.
func whileCoordinatorMoves(ctx context.Context, request func() error) error {
	began := time.Now()
	for backoff := (notify.Backoff{Limit: time.Second}); ; {
		err := request()
		passing := errors.Is(err, kerr.NotCoordinator) || errors.Is(err, kerr.CoordinatorLoadInProgress) ||
			errors.Is(err, kerr.CoordinatorNotAvailable) && time.Since(began) < electionWait
		if !passing || !backoff.Wait(ctx, nil) {
			return err
		}
	}
}
