package group

import (
	"context"
	"time"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/machine"
)

// MirroredOffset is a group's offset at the source of a link.
type MirroredOffset = machine.MirroredOffset

// CommitMirrored stores offsets that a link has copied, unless checkOnly is set. It returns those that the group
// does not have afterwards. See machine.Step.CommitMirrored.
func (c *Coordinator) CommitMirrored(ctx context.Context, group string, offsets []MirroredOffset, checkOnly bool) ([]MirroredOffset, error) {
	return doWithResult(ctx, c, group, func(step *machine.Step) ([]MirroredOffset, error) {
		return step.CommitMirrored(group, offsets, checkOnly)
	})
}

// OffsetsCopied notes that a link has copied every offset that its source had at a time. Only such a copy lets the
// offsets expire that the source no longer has.
func (c *Coordinator) OffsetsCopied(link string, at time.Time) { c.offsetCopies.Store(link, at) }

func (c *Coordinator) offsetsCopiedAt(link string) time.Time {
	stored, _ := c.offsetCopies.Load(link)
	at, _ := stored.(time.Time)
	return at
}
