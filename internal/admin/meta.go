package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ikada-io/ikada/internal/notify"
)

// ErrNoNode is wrapped by the error for a path at which there is nothing.
var ErrNoNode = errors.New("no such path")

// consumersInterval is how often a watch reads /consumers, whose coordinators announce no changes.
const consumersInterval = time.Second

// AllLevels is the depth of a whole tree.
const AllLevels = -1

// MetaQuery asks for the node at Path with Depth levels of its descendants.
type MetaQuery struct {
	Path  string `json:"path"`
	Depth int    `json:"depth"`
	// Known is a view that the client has, without its Node. If it is set, the broker answers once
	// it has a different one that is no older, or with Known itself when the request times out.
	Known *MetaView `json:"known,omitempty"`
}

// MetaView is the reply to a MetaQuery. Its Node is nil if nothing is at the path.
type MetaView struct {
	Version uint64 `json:"version"`
	Digest  string `json:"digest"`
	Node    *Node  `json:"node,omitempty"`
}

// Meta reads the node at a ZooKeeper path with depth levels below it: 0 for its data alone, 1 for
// its children too, or AllLevels.
// Group and member IDs are escaped as in a URL's path.
func (c *Client) Meta(ctx context.Context, path string, depth int) (*Node, error) {
	view, err := c.read(ctx, MetaQuery{Path: path, Depth: depth})
	if err == nil && view.Node == nil {
		err = fmt.Errorf("%w: %q", ErrNoNode, path)
	}
	return view.Node, err
}

// read joins the brokers' tree and the coordinators'.
func (c *Client) read(ctx context.Context, query MetaQuery) (view MetaView, err error) {
	steps := splitPath(query.Path)
	if len(steps) > 0 && steps[0] == consumersName {
		if query.Known != nil && !notify.Sleep(ctx, consumersInterval, nil) {
			return view, ctx.Err()
		}
		view.Node, err = c.readConsumers(ctx, query.Path, query.Depth)
		return view, err
	}
	if len(steps) > 0 || query.Depth == 0 {
		return call[MetaView](ctx, c, OpMeta, query)
	}
	if query.Known != nil && !notify.Sleep(ctx, consumersInterval, nil) {
		return view, ctx.Err()
	}
	query.Known = nil
	if view, err = call[MetaView](ctx, c, OpMeta, query); err != nil {
		return view, err
	}
	consumers, err := c.readConsumers(ctx, consumersName, query.Depth-1)
	at := slices.IndexFunc(view.Node.Children, func(n *Node) bool { return n.Name > consumersName })
	view.Node.Children = slices.Insert(view.Node.Children, max(at, 0), consumers)
	return view, err
}

// Event is one node's change.
type Event struct {
	// Kind is "present" for what is there when a watch begins, and later "created", "changed" or
	// "deleted".
	Kind string          `json:"event"`
	Path string          `json:"path"`
	Data json.RawMessage `json:"data,omitempty"`
}

// Watch reports the nodes at and below a path, which need not exist yet, and then their changes,
// until ctx ends or report fails. Changes in quick succession may be seen as one.
func (c *Client) Watch(ctx context.Context, path string, report func(Event) error) error {
	var last MetaView
	for query := (MetaQuery{Path: path, Depth: AllLevels}); ; {
		view, err := c.read(ctx, query)
		if err != nil {
			return err
		}
		if view.Digest != "" && view.Digest == last.Digest && view.Node == nil {
			continue
		}
		for _, event := range differences(path, last.Node, view.Node) {
			if query.Known == nil {
				event.Kind = "present"
			}
			if err := report(event); err != nil {
				return err
			}
		}
		last, query.Known = view, &MetaView{Version: view.Version, Digest: view.Digest}
	}
}

func differences(root string, before, after *Node) (events []Event) {
	gone := map[string]*Node{}
	for path, node := range before.Walk(root) {
		gone[path] = node
	}
	for path, node := range after.Walk(root) {
		if old := gone[path]; old == nil {
			events = append(events, Event{"created", path, node.Data})
		} else if !bytes.Equal(old.Data, node.Data) {
			events = append(events, Event{"changed", path, node.Data})
		}
		delete(gone, path)
	}
	for path := range before.Walk(root) {
		if gone[path] != nil {
			events = append(events, Event{Kind: "deleted", Path: path})
		}
	}
	return events
}
