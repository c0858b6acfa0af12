package controller

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/controller/changes"
	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// maxAuditBytes limits the events of one request, so that its Raft entry fits in a frame.
const maxAuditBytes = 64 << 20

// audited wraps a decision, and adds the audit events for its records to the same draft. Every decision passes through
// here, so no operation has to remember the trail, and a change cannot be committed without its events.
//
// While the backlog is full, it refuses the calls that can add metadata without bound. The others go ahead, because an
// operator needs them to bring the audit topic back.
func (a *activeController) audited(call *client.Call, decision func(*decide.Draft) error) func(*decide.Draft) error {
	return func(d *decide.Draft) error {
		before, first := d.Image(), len(d.Records())
		if err := decision(d); err != nil {
			return err
		}
		found := changes.Between(before, d.Image(), d.Records()[first:], call.Actor != nil)
		if len(found) == 0 || d.Image().Cluster().Level < version.LevelAudit || !config.AuditEnable.Get(a.Settings) {
			return nil
		}
		if err := decide.CheckAuditBacklog(before, audit.Changes); err != nil && call.AddsMetadata {
			return err
		}
		actor := audit.Actor{User: audit.Self, Broker: metadata.NoBroker, Action: call.Operation}
		if call.Actor != nil {
			actor = *call.Actor
		}
		var events []audit.Event
		id, now, size := a.Rand.Uint64(), audit.At(time.Now()), 0
		for _, event := range found {
			event.Time, event.Actor, event.Outcome = now, actor, audit.Succeeded
			for _, part := range event.Normalized() {
				if size += part.Size(); size > maxAuditBytes && call.Actor != nil {
					return kafkaerr.New(kerr.PolicyViolation, "the audit events of this request would exceed %d MiB; split the request", maxAuditBytes>>20)
				}
				part.ID = fmt.Sprintf("%016x-%d", id, len(events))
				events = append(events, part)
			}
		}
		decide.AuditChanges(d, events)
		return nil
	}
}

// ownCall stands for a decision that the controller makes of its own accord.
var ownCall = &client.Call{Operation: "controller"}

// createAuditTopic creates the audit topic once enough events wait for it. It is tried again while that fails.
func (a *activeController) createAuditTopic(ctx context.Context, image *metadata.Image) {
	if decide.NeedsAuditTopic(image) {
		id := decide.NewTopicID(a.Rand)
		a.submitIfNeeded(ctx, "creating the audit topic", func(d *decide.Draft) { _, _ = decide.CreateAuditTopic(d, id) })
	}
}
