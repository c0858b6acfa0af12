package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/ikada-io/ikada/internal/kafkaerr"
)

const (
	// maxRequestWait bounds one request, if its context does not do so sooner.
	maxRequestWait = 30 * time.Second
	// maxLinkWait takes its place for a request that looks at all of a link's source.
	maxLinkWait = 10 * time.Minute
	// sizesWait is how long QuickStatus lets a broker of an earlier release wait for the others.
	sizesWait = 100 * time.Millisecond
	// reassignmentsPerRequest keeps a ReassignRequest within the size of a request.
	reassignmentsPerRequest = 10_000
)

// ErrNotIkada is the error of a call to a broker that lacks the private API.
var ErrNotIkada = errors.New("this needs an Ikada cluster, and the broker is not one of Ikada's")

// ClientOptions let a kgo client send the private API as well as Kafka's.
func ClientOptions() []kgo.Opt { return optionsFor(kversion.Stable()) }

// AnyBrokerOptions are ClientOptions for a client that does not say which broker it expects at an address (KIP-1242),
// and so is answered by whichever is there.
func AnyBrokerOptions() []kgo.Opt {
	const lastWithoutNodeID = 4
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.ApiVersions.Int16(), lastWithoutNodeID)
	return optionsFor(versions)
}

func optionsFor(versions *kversion.Versions) []kgo.Opt {
	versions.SetMaxKeyVersion(int16(Key), MaxVersion)
	return []kgo.Opt{kgo.MaxVersions(versions), kgo.SoftwareNameAndVersion(SoftwareName, "1")}
}

// Client sends the private admin requests. Every call is safe to repeat. An error from the broker is a
// *kafkaerr.Error, whose text names the cause and which errors.Is matches with the kerr value of its
// code.
type Client struct {
	kafka     *kgo.Client
	requestor kmsg.Requestor
}

// NewClient takes a client that was made with ClientOptions.
func NewClient(kafka *kgo.Client) *Client { return &Client{kafka, kafka} }

// At returns a Client that sends every request to the given broker, instead of to any.
func (c *Client) At(broker int32) *Client { return &Client{c.kafka, c.kafka.Broker(int(broker))} }

// Through returns a Client that sends every request through a requestor of the same kgo client, such as a seed.
func (c *Client) Through(requestor kmsg.Requestor) *Client { return &Client{c.kafka, requestor} }

// Traffic returns the recent traffic samples of the broker that answers.
func (c *Client) Traffic(ctx context.Context) ([]Sample, error) {
	history, err := call[TrafficHistory](ctx, c, OpTraffic, struct{}{})
	return history.Samples, err
}

// Finalize raises the cluster's level and returns it. 0 asks for the highest that any broker supports.
func (c *Client) Finalize(ctx context.Context, level int32) (int32, error) {
	inForce, err := call[Level](ctx, c, OpFinalize, Level{level})
	return inForce.Level, err
}

// RestartRisks is empty if the broker can be stopped unnoticed.
func (c *Client) RestartRisks(ctx context.Context, broker int32) ([]Risk, error) {
	found, err := call[Risks](ctx, c, OpRisks, RestartRisksRequest{broker})
	return found.Risks, err
}

// Status describes the brokers, the partitions' health and the reassignments in progress.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return call[Status](ctx, c, OpStatus, struct{}{})
}

// QuickStatus is Status without the sizes of replicas, which a silent broker would hold up. Its byte
// counts therefore mean nothing, and it marks no broker as silent.
func (c *Client) QuickStatus(ctx context.Context) (Status, error) {
	status, err := callWithin[Status](ctx, c, OpQuickStatus, struct{}{}, sizesWait)
	if errors.Is(err, kerr.UnsupportedVersion) {
		return callWithin[Status](ctx, c, OpStatus, struct{}{}, sizesWait)
	}
	return status, err
}

// Replication returns the replication factors and the reassignments of the topics that the caller may
// describe.
func (c *Client) Replication(ctx context.Context, query ReplicationQuery) (Replication, error) {
	return call[Replication](ctx, c, OpReplication, query)
}

// Plan computes reassignments without starting them.
func (c *Client) Plan(ctx context.Context, goal PlanRequest) (Plan, error) {
	return call[Plan](ctx, c, OpPlan, goal)
}

// Reassign starts a plan's reassignments. The controller refuses them if a partition has been
// reassigned since the plan was made. Otherwise it completes them even if the caller goes away, and
// elects each partition's preferred leader. They are complete when Status no longer lists them.
// Sending them again sets a new throttle.
func (c *Client) Reassign(ctx context.Context, execution ReassignRequest) error {
	started := 0
	for moves := range slices.Chunk(execution.Reassignments, reassignmentsPerRequest) {
		if _, err := call[struct{}](ctx, c, OpExecute, ReassignRequest{moves, execution.Throttle}); err != nil && started > 0 {
			return fmt.Errorf("only the first %d of %d reassignments have started: %w", started, len(execution.Reassignments), err)
		} else if err != nil {
			return err
		}
		started += len(moves)
	}
	return nil
}

// Decommission returns once the broker is recorded as draining. The controller then moves its
// replicas and its vote to others and removes it, and its process exits. That is done when Status
// no longer lists the broker. A repeat sets a new throttle.
func (c *Client) Decommission(ctx context.Context, decommission DecommissionRequest) error {
	_, err := call[struct{}](ctx, c, OpDecommission, decommission)
	return err
}

// Remove returns once the broker is gone from the metadata. The reassignments that replace its
// replicas are then in progress. Without AcceptLoss, a removal that may lose records is refused with
// POLICY_VIOLATION.
func (c *Client) Remove(ctx context.Context, removal RemoveBrokerRequest) error {
	_, err := call[struct{}](ctx, c, OpRemove, removal)
	return err
}

// Backup gives the contents of a backup file, with every change that was made before the call.
func (c *Client) Backup(ctx context.Context) ([]byte, error) {
	backup, err := call[Backup](ctx, c, OpBackup, struct{}{})
	return backup.Data, err
}

func call[Reply any](ctx context.Context, c *Client, operation Operation, message any) (Reply, error) {
	return callWithin[Reply](ctx, c, operation, message, maxRequestWait)
}

func callWithin[Reply any](ctx context.Context, c *Client, operation Operation, message any, wait time.Duration) (reply Reply, err error) {
	// The broker must give up first, as its answer says why.
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(wait, time.Until(deadline)*4/5)
	}
	request := &Request{Operation: operation, TimeoutMillis: int32(max(wait.Milliseconds(), 1))}
	if request.Body, err = json.Marshal(message); err != nil {
		return reply, err
	}
	answer, err := c.requestor.Request(ctx, request)
	if err != nil {
		return reply, c.explain(ctx, err)
	}
	response := answer.(*Response)
	if response.ErrorCode != 0 {
		refused := &kafkaerr.Error{Code: response.ErrorCode}
		if response.ErrorMessage != nil {
			refused.Message = *response.ErrorMessage
		}
		return reply, refused
	}
	err = json.Unmarshal(response.Body, &reply)
	return reply, err
}

// explain replaces kgo's complaint that a broker which does not list the key is too old.
func (c *Client) explain(ctx context.Context, err error) error {
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = SoftwareName, "1"
	served, failed := request.RequestWith(ctx, c.kafka)
	if failed == nil && !slices.ContainsFunc(served.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey == int16(Key) }) {
		return ErrNotIkada
	}
	return err
}
