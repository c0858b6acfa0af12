package api

import (
	"context"
	"errors"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/auditlog"
	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// unknownUser is the user of a failed login whose name cannot be shown.
const unknownUser = "unknown"

// requestAudit is what the trail knows of a caller's current request.
type requestAudit struct {
	// key is the request's API, and operation is set if that is admin.Key.
	key       kmsg.Key
	operation admin.Operation
	// begun has the events of beginChanges, which are all of begunKind.
	begun     []audit.Event
	begunKind audit.Kind
}

// actor describes the caller and its current request.
func (c *caller) actor() audit.Actor {
	actor := audit.Actor{User: c.Principal, Address: c.address.String(), Listener: c.listener, ClientID: c.clientID, Broker: c.access.self}
	if actor.Action = string(c.request.operation); actor.Action == "" {
		actor.Action = c.request.key.Name()
	}
	if c.inTunnel {
		actor.Listener, actor.ClientID = config.HTTPListener, ""
	}
	return actor
}

// withActor names the caller in whatever the controller changes for its current request.
func (c *caller) withActor(ctx context.Context) context.Context {
	if auditedAPIs[c.request.key] == changesNothing {
		return ctx
	}
	// The actor is built only if the controller is called. That may be after the request has ended, so the caller is copied.
	asking := *c
	return client.WithActor(ctx, asking.actor)
}

// recordDenial records that the caller lacks a right.
func (c *caller) recordDenial(operation kmsg.ACLOperation, resource auth.Resource) {
	c.access.audit.Refuse(audit.Event{
		Actor: c.actor(), Resource: audit.ACLResource(resource.Type, resource.Name), Outcome: audit.Denied, Error: "needs " + operation.String(),
	})
}

// recordFailedLogin records a failed login. cause must not quote what the client has sent.
func (c *caller) recordFailedLogin(user string, cause error) {
	actor := c.actor()
	actor.User, actor.Action = user, audit.Login
	c.access.audit.Refuse(audit.Event{Actor: actor, Outcome: audit.Failed, Error: cause.Error()})
}

// RefuseCertificate records a client that has failed the TLS handshake of a listener that asks for certificates.
func (s *Service) RefuseCertificate(listener string, from *net.TCPAddr, cause error) {
	c := s.access.newCaller(from)
	c.listener = listener
	if network, ok := errors.AsType[*net.OpError](cause); ok {
		cause = network.Err // The rest names the client's port, which would make each failure distinct.
	}
	c.recordFailedLogin(unknownUser, cause)
}

// recordFailure records a change that was not made, or not known to be. It records only the error's code, because a
// message may quote a value that is secret.
func (c *caller) recordFailure(resource audit.Resource, code int16) {
	if code != 0 && !slices.Contains(notFailures, code) {
		outcome := audit.Failed
		if code == kerr.RequestTimedOut.Code || code == kerr.NotController.Code {
			outcome = audit.Unknown
		}
		c.access.audit.Refuse(audit.Event{Actor: c.actor(), Resource: resource, Outcome: outcome, Error: kerr.TypedErrorForCode(code).Message})
	}
}

// notFailures are the denials, which have been recorded as such, and the codes that ask for nothing or send the client elsewhere.
var notFailures = []int16{
	kerr.TopicAuthorizationFailed.Code, kerr.GroupAuthorizationFailed.Code, kerr.ClusterAuthorizationFailed.Code,
	kerr.TransactionalIDAuthorizationFailed.Code, kerr.ElectionNotNeeded.Code,
	kerr.NotLeaderForPartition.Code, kerr.NotCoordinator.Code, kerr.CoordinatorLoadInProgress.Code, kerr.CoordinatorNotAvailable.Code,
}

// beginChanges records changes outside the metadata, which the handler may make only if it succeeds. Their outcomes are
// taken from the response. It must be called on the request's own goroutine, and always with the same kind.
func (c *caller) beginChanges(ctx context.Context, kind audit.Kind, events ...audit.Event) error {
	if len(events) == 0 {
		return nil
	}
	actor := c.actor()
	for i := range events {
		events[i].Actor = actor
	}
	begun, err := c.access.audit.Begin(ctx, kind, events)
	c.request.begun, c.request.begunKind = append(c.request.begun, begun...), kind
	return err
}

// addTopicChange adds a change to the last of the events if that is the topic's, and otherwise to a new one.
func addTopicChange(events []audit.Event, topic string, change audit.Change) []audit.Event {
	if len(events) == 0 || events[len(events)-1].Name != topic {
		events = append(events, audit.Event{Resource: audit.Resource{Type: audit.Topic, Name: topic}, Effect: audit.Altered})
	}
	last := &events[len(events)-1]
	last.Changes = append(last.Changes, change)
	return events
}

// beginGroupChanges is beginChanges for the offsets of groups, whose clients retry only after a coordinator's errors.
func (c *caller) beginGroupChanges(ctx context.Context, events ...audit.Event) error {
	err := c.beginChanges(ctx, audit.Offsets, events...)
	if errors.Is(err, auditlog.ErrCannotRecord) {
		c.warn("refusing to change a group's offsets", zap.Error(err))
		return kafkaerr.New(kerr.CoordinatorNotAvailable, "%v", err)
	}
	return err
}
