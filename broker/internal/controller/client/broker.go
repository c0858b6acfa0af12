package client

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/metadata"
)

// These are the requests that a broker makes on its own behalf.
var (
	registerOp            = define("register", forCaller, decide.Register)
	controlledShutdownOp  = define("stop", forEveryBroker, decide.ControlledShutdown)
	unrecordedShutdownOp  = define("stop-unrecorded", forEveryBroker, decide.UnrecordedShutdown)
	allocateProducerIDsOp = define("allocate-producer-ids", forCaller, decide.AllocateProducerIDs)
	alterPartitionOp      = define("change-isr", brokerReport, decide.AlterPartition)
	reportLostOp          = define("report-lost", brokerReport, decide.ReportLost)
	reportLogsOp          = define("claim-logs", brokerReport, decide.ReportLogs)
	reportLogDirsOp       = define("report-log-dirs", brokerReport, decide.ReportLogDirs)
	confirmDeletedOp      = define("confirm-deleted", brokerReport, decide.ConfirmDeleted)
)

// Register registers a new process of a broker, which starts out fenced, and returns the registration.
func (c *Client) Register(ctx context.Context, registration decide.Registration) (*metadata.Broker, error) {
	for {
		image := c.log.Image()
		if last := image.BrokerByNode(registration.Broker.Node); last != nil && registration.MayReplace != nil {
			if err := registration.MayReplace(last); err != nil {
				return nil, err
			}
		}
		request := decide.RegisterRequest{Registration: registration.ForLevel(image.Cluster().Level), Replaces: decide.ReplacedEpoch(image, registration.Broker)}
		// A stale epoch means that this node's Image was out of date. Even a refused call brings it up
		// to date, so the next attempt names the right epoch.
		if broker, err := registerOp.call(ctx, c, request); !errors.Is(err, kerr.StaleBrokerEpoch) {
			return broker, err
		}
	}
}

// ControlledShutdown records that the broker is shutting down, and moves the leadership of as many of
// its partitions as possible to other brokers.
func (c *Client) ControlledShutdown(ctx context.Context, broker int32, brokerEpoch int64) error {
	_, err := controlledShutdownOp.call(ctx, c, decide.ControlledShutdownRequest{Broker: broker, Epoch: brokerEpoch})
	return err
}

// UnrecordedShutdown is ControlledShutdown for a broker whose disk has not stored the request.
func (c *Client) UnrecordedShutdown(ctx context.Context, broker int32, brokerEpoch int64) error {
	_, err := unrecordedShutdownOp.call(ctx, c, decide.ControlledShutdownRequest{Broker: broker, Epoch: brokerEpoch})
	return err
}

// AllocateProducerIDs reserves a block of producer IDs. A retry only wastes a block.
func (c *Client) AllocateProducerIDs(ctx context.Context, broker int32, brokerEpoch int64) (first int64, count int32, err error) {
	block, err := allocateProducerIDsOp.call(ctx, c, decide.BrokerIDAndEpoch{Broker: broker, Epoch: brokerEpoch})
	return block.First, block.Count, err
}

// AlterPartition asks for new ISRs on behalf of their leader, which finds the outcomes in the Image.
func (c *Client) AlterPartition(ctx context.Context, broker int32, brokerEpoch int64, changes []metadata.ISRChange) error {
	_, err := alterPartitionOp.call(ctx, c, newReport(broker, brokerEpoch, changes))
	return err
}

// ReportLost reports that the broker's logs of these partitions are missing or corrupt. The replicas
// stop leading, and leave the ISR and the ELR.
func (c *Client) ReportLost(ctx context.Context, broker int32, brokerEpoch int64, keys []metadata.TopicIDPartition) error {
	_, err := reportLostOp.call(ctx, c, newReport(broker, brokerEpoch, keys))
	return err
}

// ReportLogs tells the controller, after a quorum recovery, which logs of recovering partitions the
// broker has. It returns false, and changes nothing, if one of them is no longer recovering.
func (c *Client) ReportLogs(ctx context.Context, broker int32, brokerEpoch int64, logs []metadata.LogEnd) (bool, error) {
	return reportLogsOp.call(ctx, c, newReport(broker, brokerEpoch, logs))
}

// ReportLogDirs reports the state of all of the broker's log directories, and all of its offline replicas.
func (c *Client) ReportLogDirs(ctx context.Context, broker int32, brokerEpoch int64, report metadata.LogDirReport) error {
	_, err := reportLogDirsOp.call(ctx, c, decide.ReportLogDirsRequest{From: decide.BrokerIDAndEpoch{Broker: broker, Epoch: brokerEpoch}, Report: report})
	return err
}

// ConfirmDeleted reports that the broker has no files of these topics any more.
func (c *Client) ConfirmDeleted(ctx context.Context, broker int32, brokerEpoch int64, topics []metadata.TopicID) error {
	_, err := confirmDeletedOp.call(ctx, c, newReport(broker, brokerEpoch, topics))
	return err
}

func newReport[T any](broker int32, brokerEpoch int64, items []T) decide.Report[T] {
	return decide.Report[T]{From: decide.BrokerIDAndEpoch{Broker: broker, Epoch: brokerEpoch}, Items: items}
}
