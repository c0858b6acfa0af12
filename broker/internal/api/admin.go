package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/controller"
	"github.com/ikada-io/ikada/broker/internal/status"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/raftfsm"
)

type adminHandler func(s *session, ctx context.Context, body []byte) (any, error)

// A backup has the users' credentials, and so takes the right to change them.
var adminHandlers = map[admin.Operation]adminHandler{
	admin.OpStatus:       fromJSON((*session).clusterStatus, opDescribe),
	admin.OpTraffic:      fromJSON((*session).traffic, opDescribe),
	admin.OpPlan:         fromJSON((*session).plan, opDescribe),
	admin.OpExecute:      fromJSON((*session).execute, opAlter),
	admin.OpDecommission: fromJSON((*session).decommission, opAlter),
	admin.OpRemove:       fromJSON((*session).removeBroker, opAlter),
	admin.OpMeta:         fromJSON((*session).meta, opDescribeConfigs),
	admin.OpFinalize:     fromJSON((*session).finalize, opAlter),
	admin.OpRisks:        fromJSON((*session).restartRisks, opDescribe),
	admin.OpBackup:       fromJSON((*session).backup, opAlter),
	admin.OpReplication:  decoding((*session).replication),
}

// fromJSON makes a handler for an operation that takes a right on the cluster.
func fromJSON[Message, Reply any](handle func(*session, context.Context, Message) (Reply, error), onCluster kmsg.ACLOperation) adminHandler {
	return func(s *session, ctx context.Context, body []byte) (any, error) {
		if err := s.authorize(onCluster, auth.Cluster); err != nil {
			return nil, err
		}
		return decoding(handle)(s, ctx, body)
	}
}

// decoding refuses unknown fields, which a newer client would expect to have an effect.
func decoding[Message, Reply any](handle func(*session, context.Context, Message) (Reply, error)) adminHandler {
	return func(s *session, ctx context.Context, body []byte) (any, error) {
		var message Message
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&message); err != nil {
			return nil, kafkaerr.New(kerr.InvalidRequest, "the request cannot be read: %v", err)
		}
		return handle(s, ctx, message)
	}
}

func (s *session) admin(ctx context.Context, request *admin.Request) *admin.Response {
	ctx, cancel := withTimeout(ctx, request.TimeoutMillis)
	defer cancel()
	var response admin.Response
	var reply any
	var err error = kafkaerr.New(kerr.UnsupportedVersion, "this broker knows no operation named %.100q", request.Operation)
	if handle := adminHandlers[request.Operation]; handle != nil {
		reply, err = handle(s, ctx, request.Body)
	}
	if err == nil {
		response.Body, err = json.Marshal(reply)
	}
	response.ErrorCode, response.ErrorMessage = kafkaerr.Code(err), kafkaerr.Message(err)
	return &response
}

// View is the cluster as this broker knows it.
func (s *Service) View() status.View {
	return status.View{
		Image: s.Node.Image(), Settings: s.settings(), Self: s.Self.ID, Controller: s.Node.ControllerID(), Term: s.Node.Term(),
		Voters: s.Node.Controller().Voters(), Splits: s.Node.Splits(),
	}
}

func (s *session) clusterStatus(ctx context.Context, _ struct{}) (admin.Status, error) {
	sizes := s.Node.Controller().Sizes(ctx)
	status := s.View().Status(sizes, s.client.Listener)
	status.Unready = s.Unready()
	for _, log := range s.Store.Logs() {
		if _, damaged := log.FirstCorruptOffset(); damaged {
			if status.CorruptLogs++; status.CorruptLogs == 1 {
				status.FirstCorruptLog = fmt.Sprintf("%s-%d", log.ID().Topic, log.ID().Partition)
			}
		}
	}
	return status, nil
}

// replication takes no right on the cluster, since it only explains the metadata of topics that the
// caller may describe.
func (s *session) replication(_ context.Context, query admin.ReplicationQuery) (admin.Replication, error) {
	return status.Replication(s.Node.Image(), func(topic string) bool {
		return (query.Topic == "" || query.Topic == topic) && s.may(opDescribe, auth.Topic(topic))
	}), nil
}

func (s *session) finalize(ctx context.Context, wanted admin.Level) (admin.Level, error) {
	inForce, err := s.Node.Controller().RaiseLevel(ctx, wanted.Level)
	return admin.Level{Level: inForce}, err
}

func (s *session) restartRisks(ctx context.Context, restart admin.RestartRisksRequest) (admin.Risks, error) {
	if err := s.Node.Controller().CatchUp(ctx); err != nil {
		return admin.Risks{}, err
	}
	return admin.Risks{Risks: s.View().RestartRisks(restart.Broker)}, nil
}

func (s *session) traffic(context.Context, struct{}) (admin.TrafficHistory, error) {
	return admin.TrafficHistory{Samples: s.Meter.History()}, nil
}

func (s *session) plan(ctx context.Context, goal admin.PlanRequest) (admin.Plan, error) {
	if err := s.Node.Controller().CatchUp(ctx); err != nil {
		return admin.Plan{}, err
	}
	sizes := s.Node.Controller().Sizes(ctx)
	return status.Plan(s.Node.Image(), sizes, goal)
}

func (s *session) execute(ctx context.Context, execution admin.ReassignRequest) (struct{}, error) {
	moves := make([]controller.Reassignment, len(execution.Reassignments))
	for i, move := range execution.Reassignments {
		if len(move.From) == 0 {
			return struct{}{}, kafkaerr.New(kerr.InvalidRequest, "a planned move says which replicas it starts from")
		}
		moves[i] = controller.Reassignment{Partition: controller.PartitionRef{Topic: move.Topic, Index: move.Partition}, From: move.From, Target: move.To}
	}
	return struct{}{}, s.Node.Controller().Execute(ctx, moves, execution.Throttle)
}

func (s *session) decommission(ctx context.Context, d admin.DecommissionRequest) (struct{}, error) {
	return struct{}{}, s.Node.Controller().Decommission(ctx, d.Broker, d.Throttle, d.Cancel)
}

func (s *session) removeBroker(ctx context.Context, r admin.RemoveBrokerRequest) (struct{}, error) {
	return struct{}{}, s.Node.Controller().RemoveBroker(ctx, r.Broker, r.Throttle, r.AcceptLoss)
}

// backup fails without a controller, so that stale metadata never replaces a good backup.
func (s *session) backup(ctx context.Context, _ struct{}) (backup admin.Backup, err error) {
	if err := s.Node.Controller().CatchUp(ctx); err != nil {
		return backup, err
	}
	backup.Data, err = raftfsm.Backup{Image: s.Node.Image(), Term: s.Node.Term(), Time: time.Now()}.MarshalBinary()
	return backup, err
}

// watchPause keeps a watch of a busy cluster from reading its tree for every change.
const watchPause = 20 * time.Millisecond

func (s *session) meta(ctx context.Context, query admin.MetaQuery) (admin.MetaView, error) {
	for {
		changed := s.Node.Changed()
		view := s.View().Meta(query.Path, query.Depth)
		if known := query.Known; known == nil || view.Version >= known.Version && view.Digest != known.Digest {
			return view, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
		if !notify.Sleep(ctx, watchPause, nil) {
			return admin.MetaView{Version: query.Known.Version, Digest: query.Known.Digest}, nil
		}
	}
}
