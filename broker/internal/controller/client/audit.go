package client

import (
	"context"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// A caller makes sure first that the cluster is at version.LevelAudit.
var (
	reportAuditOp      = define("report-audit", forCaller, decide.ReportAudit).addingMetadata()
	confirmAuditOp     = define("confirm-audit", brokerReport, decide.ConfirmAudit)
	createAuditTopicOp = define("create-audit-topic", forEveryBroker, decide.CreateAuditTopic)
)

// ReportAudit commits events to the metadata. If an answer is lost, they may be committed twice.
func (c *Client) ReportAudit(ctx context.Context, kind audit.Kind, events []audit.Event) error {
	_, err := reportAuditOp.call(ctx, c, decide.AuditReport{Kind: kind, Events: events})
	return err
}

// ConfirmAudit removes events from the metadata, because the audit topic has them.
func (c *Client) ConfirmAudit(ctx context.Context, kind audit.Kind, through int64) error {
	_, err := confirmAuditOp.call(ctx, c, metadata.AuditRemoval{Kind: kind, Through: through})
	return err
}

// CreateAuditTopic creates the audit topic, unless it exists. The trail shows that as the cluster's own doing.
func (c *Client) CreateAuditTopic(ctx context.Context) error {
	if err := c.requireLevel(ctx, version.LevelAudit, "audit events"); err != nil {
		return err
	}
	_, err := createAuditTopicOp.call(WithActor(ctx, nil), c, decide.NewTopicID(c.random))
	return err
}

type actorKey struct{}

// WithActor returns a context whose calls are made for a client. The controller records whatever they change under the
// name that actor returns. Without one, it records that as the cluster's own doing.
func WithActor(ctx context.Context, actor func() audit.Actor) context.Context {
	return context.WithValue(ctx, actorKey{}, actor)
}

// actorOf returns the actor to send with an operation, or nil if there is none or the controller may be too old to read it.
func (c *Client) actorOf(ctx context.Context, operation string) *audit.Actor {
	actor, _ := ctx.Value(actorKey{}).(func() audit.Actor)
	if actor == nil {
		return nil
	}
	if image := c.log.Image(); image.Cluster().Level < version.LevelAudit {
		if operation != raiseLevelName {
			return nil
		}
		// The request that starts the trail is its first event.
		for broker := range image.Brokers() {
			if broker.MaxLevel < version.LevelAudit {
				return nil
			}
		}
	}
	return new(actor())
}
