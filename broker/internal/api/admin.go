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

type adminHandler func(s *connection, ctx context.Context, body []byte) (any, error)

// A backup has the users' credentials, and so takes the right to change them.
var adminHandlers = map[admin.Operation]adminHandler{
	admin.OpStatus:       fromJSON((*connection).clusterStatus, opDescribe),
	admin.OpTraffic:      fromJSON((*connection).traffic, opDescribe),
	admin.OpPlan:         fromJSON((*connection).plan, opDescribe),
	admin.OpExecute:      fromJSON((*connection).reassign, opAlter),
	admin.OpDecommission: fromJSON((*connection).decommission, opAlter),
	admin.OpRemove:       fromJSON((*connection).removeBroker, opAlter),
	admin.OpMeta:         fromJSON((*connection).meta, opDescribeConfigs),
	admin.OpFinalize:     fromJSON((*connection).finalize, opAlter),
	admin.OpRisks:        fromJSON((*connection).restartRisks, opDescribe),
	admin.OpBackup:       fromJSON((*connection).backup, opAlter),
	admin.OpReplication:  decoding((*connection).replication),
}

// fromJSON makes a handler for an operation that takes a right on the cluster.
func fromJSON[Message, Reply any](handle func(*connection, context.Context, Message) (Reply, error), onCluster kmsg.ACLOperation) adminHandler {
	return func(s *connection, ctx context.Context, body []byte) (any, error) {
		if err := s.authorize(onCluster, auth.Cluster); err != nil {
			return nil, err
		}
		return decoding(handle)(s, ctx, body)
	}
}

// decoding refuses unknown fields, which a newer client would expect to have an effect.
func decoding[Message, Reply any](handle func(*connection, context.Context, Message) (Reply, error)) adminHandler {
	return func(s *connection, ctx context.Context, body []byte) (any, error) {
		var message Message
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&message); err != nil {
			return nil, kafkaerr.New(kerr.InvalidRequest, "the request cannot be read: %v", err)
		}
		return handle(s, ctx, message)
	}
}

func (s *connection) admin(ctx context.Context, request *admin.Request) *admin.Response {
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

func (s *connection) clusterStatus(ctx context.Context, _ struct{}) (admin.Status, error) {
	sizes := s.Node.Controller().ReplicaSizes(ctx)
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
func (s *connection) replication(_ context.Context, query admin.ReplicationQuery) (admin.Replication, error) {
	return status.Replication(s.Node.Image(), func(topic string) bool {
		return (query.Topic == "" || query.Topic == topic) && s.may(opDescribe, auth.Topic(topic))
	}), nil
}

func (s *connection) finalize(ctx context.Context, wanted admin.Level) (admin.Level, error) {
	inForce, err := s.Node.Controller().RaiseLevel(ctx, wanted.Level)
	return admin.Level{Level: inForce}, err
}

func (s *connection) restartRisks(ctx context.Context, restart admin.RestartRisksRequest) (admin.Risks, error) {
	if err := s.Node.Controller().CatchUp(ctx); err != nil {
		return admin.Risks{}, err
	}
	return admin.Risks{Risks: s.View().RestartRisks(restart.Broker)}, nil
}

func (s *connection) traffic(context.Context, struct{}) (admin.TrafficHistory, error) {
	return admin.TrafficHistory{Samples: s.Meter.History()}, nil
}

func (s *connection) plan(ctx context.Context, goal admin.PlanRequest) (admin.Plan, error) {
	if err := s.Node.Controller().CatchUp(ctx); err != nil {
		return admin.Plan{}, err
	}
	sizes := s.Node.Controller().ReplicaSizes(ctx)
	return status.Plan(s.Node.Image(), sizes, goal)
}

func (s *connection) reassign(ctx context.Context, execution admin.ReassignRequest) (struct{}, error) {
	reassignments := make([]controller.Reassignment, len(execution.Reassignments))
	for i, reassignment := range execution.Reassignments {
		if len(reassignment.From) == 0 {
			return struct{}{}, kafkaerr.New(kerr.InvalidRequest, "a planned move says which replicas it starts from")
		}
		reassignments[i] = controller.Reassignment{Partition: controller.TopicPartition{Topic: reassignment.Topic, Partition: reassignment.Partition}, From: reassignment.From, Target: reassignment.To}
	}
	return struct{}{}, s.Node.Controller().ExecutePlan(ctx, reassignments, execution.Throttle)
}

func (s *connection) decommission(ctx context.Context, d admin.DecommissionRequest) (struct{}, error) {
	return struct{}{}, s.Node.Controller().Decommission(ctx, d.Broker, d.Throttle, d.Cancel)
}

func (s *connection) removeBroker(ctx context.Context, r admin.RemoveBrokerRequest) (struct{}, error) {
	return struct{}{}, s.Node.Controller().RemoveBroker(ctx, r.Broker, r.Throttle, r.AcceptLoss)
}

// backup fails without a controller, so that stale metadata never replaces a good backup.
func (s *connection) backup(ctx context.Context, _ struct{}) (backup admin.Backup, err error) {
	if err := s.Node.Controller().CatchUp(ctx); err != nil {
		return backup, err
	}
	backup.Data, err = raftfsm.Backup{Image: s.Node.Image(), Term: s.Node.Term(), Time: time.Now()}.MarshalBinary()
	return backup, err
}

// minWatchInterval keeps a watch of a busy cluster from reading its tree for every change.
const minWatchInterval = 20 * time.Millisecond

func (s *connection) meta(ctx context.Context, query admin.MetaQuery) (admin.MetaView, error) {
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
		if !notify.Sleep(ctx, minWatchInterval, nil) {
			return admin.MetaView{Version: query.Known.Version, Digest: query.Known.Digest}, nil
		}
	}
}
