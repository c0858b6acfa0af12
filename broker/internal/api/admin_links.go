package api

import (
	"context"

	"github.com/ikada-io/ikada/internal/admin"
)

// linkOperation returns the function that runs an operation on links, and passes any other name on. A link
// makes brokers connect to other machines, and creates topics and ACLs, so only the cluster's administrators control one.
func (h *adminHandler) linkOperation(name admin.Operation) adminFunc {
	switch name {
	case admin.OpLinks:
		return requiring(opDescribe, forAnyCaller(h.links.Describe))
	case admin.OpCreateLink:
		return requiring(opAlter, forAnyCaller(h.links.Create))
	case admin.OpAlterLink:
		return requiring(opAlter, withoutReply(h.links.Alter))
	case admin.OpDeleteLink:
		return requiring(opAlter, withoutReply(h.links.Delete))
	case admin.OpVerifyLink:
		return requiring(opAlter, forAnyCaller(h.links.Verify))
	case admin.OpStopLink:
		return requiring(opAlter, forAnyCaller(h.links.Stop))
	case admin.OpReverseLink:
		return requiring(opAlter, forAnyCaller(h.links.Reverse))
	case admin.OpFinishReversal:
		return requiring(opAlter, withoutReply(h.links.FinishReversal))
	default:
		return h.backupOperation(name)
	}
}

func forAnyCaller[Message, Reply any](handle func(context.Context, Message) (Reply, error)) adminFunc {
	return fromJSON(func(ctx context.Context, _ *caller, message Message) (Reply, error) { return handle(ctx, message) })
}

func withoutReply[Message any](handle func(context.Context, Message) error) adminFunc {
	return forAnyCaller(func(ctx context.Context, message Message) (struct{}, error) { return struct{}{}, handle(ctx, message) })
}
