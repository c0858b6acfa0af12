package client

import (
	"context"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// A caller makes sure first that the cluster is at version.LevelLinks, as it is if it has a link.
var (
	createLinkOp     = define("create-link", forEveryBroker, decide.CreateLink).addingMetadata()
	alterLinkOp      = define("alter-link", forEveryBroker, decide.AlterLink)
	deleteLinkOp     = define("delete-link", forEveryBroker, decide.DeleteLink)
	syncLinkOp       = define("sync-link", forEveryBroker, decide.SyncLink).addingMetadata()
	stopMirrorsOp    = define("stop-mirrors", forEveryBroker, decide.StopMirrors)
	reverseLinkOp    = define("reverse-link", forEveryBroker, decide.ReverseLink)
	finishReversalOp = define("finish-reversal", forEveryBroker, decide.FinishReversal)
	reportMirrorsOp  = define("report-mirrors", brokerReport, decide.ReportMirrors)
)

// CreateLink adds a link without topics.
func (c *Client) CreateLink(ctx context.Context, link metadata.Link) error {
	_, err := createLinkOp.call(ctx, c, link)
	return err
}

// AlterLink changes, pauses or resumes a link.
func (c *Client) AlterLink(ctx context.Context, change decide.LinkChange) error {
	_, err := alterLinkOp.call(ctx, c, change)
	return err
}

// DeleteLink removes a link that mirrors nothing any more.
func (c *Client) DeleteLink(ctx context.Context, name string) error {
	_, err := deleteLinkOp.call(ctx, c, name)
	return err
}

// SyncLink copies topics, ACLs and quotas from a link's source, and returns an error, or nil, for each topic.
func (c *Client) SyncLink(ctx context.Context, sync decide.LinkSync) ([]*kafkaerr.Error, error) {
	return syncLinkOp.call(ctx, c, sync)
}

// StopMirrors begins to turn mirror topics into ordinary ones.
func (c *Client) StopMirrors(ctx context.Context, request decide.StopMirrorsRequest) error {
	_, err := stopMirrorsOp.call(ctx, c, request)
	return err
}

// ReverseLink makes the topics of a former source read-only.
func (c *Client) ReverseLink(ctx context.Context, reversal decide.Reversal) error {
	_, err := reverseLinkOp.call(ctx, c, reversal)
	return err
}

// FinishReversal has those topics truncated, and copy from the cluster that took over.
func (c *Client) FinishReversal(ctx context.Context, saved decide.SavedTails) error {
	_, err := finishReversalOp.call(ctx, c, saved)
	return err
}

// ReportMirrors reports on mirror partitions that the broker leads, which finds the outcomes in the Image.
func (c *Client) ReportMirrors(ctx context.Context, broker int32, brokerEpoch int64, reports []decide.MirrorReport) error {
	_, err := reportMirrorsOp.call(ctx, c, newReport(broker, brokerEpoch, reports))
	return err
}
