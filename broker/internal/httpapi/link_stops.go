package httpapi

import (
	"context"
	"net/http"
	"time"

	"github.com/ikada-io/ikada/broker/internal/pattern"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/links"
)

const (
	// stopTimeout bounds a promotion whose lag keeps falling.
	stopTimeout = 10 * time.Minute
	// stopStallTimeout is how long a promotion or a failover goes on without progress.
	stopStallTimeout = 10 * time.Second
)

// StoppedTopics chooses what to promote or fail over. It is exported so that huma sees it when it is embedded.
type StoppedTopics struct {
	Topics string `json:"topics,omitempty" minLength:"1" maxLength:"20000" doc:"A regular expression for whole names. The link goes on with the others. Without it, the whole link ends."`
}

type promotion struct {
	StoppedTopics
	IgnoreConsumers bool `json:"ignore_consumers,omitempty" doc:"Goes ahead although groups at the source have members, whose later commits are not copied."`
}

type promotionRequest struct {
	LinkPath
	Body promotion
}

type failoverRequest struct {
	LinkPath
	Body StoppedTopics
}

func (s *server) addLinkStops() {
	handleWithoutFlags(s, route{
		method: http.MethodPost, path: "/links/{link}/promote", id: "promoteLink", tag: linksTag, summary: "Make the mirrors writable, once they have everything",
		description: "Stop the source's clients first. After 10 s in which the lag has not fallen, the status is 409, with the reasons, and nothing has changed.",
		timeout:     stopTimeout, long: true,
	}, func(ctx context.Context, c *operations.Cluster, in *promotionRequest) (links.Stopped, error) {
		return stopLink(ctx, c, admin.StopRequest{Name: in.Link, Topics: in.Body.Topics, IgnoreConsumers: in.Body.IgnoreConsumers})
	})
	// A failover is not long, so that it never finds its slots taken by verifications.
	handleWithoutFlags(s, route{
		method: http.MethodPost, path: "/links/{link}/failover", id: "failOverLink", tag: linksTag, summary: "Make the mirrors writable at once, without the source",
		description: "Records that had not been copied stay at the source, and open transactions are aborted. This cannot be undone.", timeout: time.Minute,
	}, func(ctx context.Context, c *operations.Cluster, in *failoverRequest) (links.Stopped, error) {
		return stopLink(ctx, c, admin.StopRequest{Name: in.Link, Topics: in.Body.Topics, Failover: true})
	})
	handleWithoutFlags(s, route{
		method: http.MethodPost, path: "/links/{link}/failover/preview", id: "previewFailover", tag: linksTag, preview: true,
		summary: "Show which topics a promotion or a failover would make writable, and how much they lack",
	}, func(ctx context.Context, c *operations.Cluster, in *failoverRequest) (links.StopPreview, error) {
		chosen, err := pattern.Selecting("the choice of topics", in.Body.Topics)
		if err != nil {
			return links.StopPreview{}, err
		}
		preview, err := links.PreviewStop(ctx, c, in.Link, chosen)
		preview.Problems, preview.LeftOut = linkSentences(preview.Problems), linkSentences(preview.LeftOut)
		return preview, err
	})
}

func stopLink(ctx context.Context, c *operations.Cluster, request admin.StopRequest) (links.Stopped, error) {
	stopped, err := links.Stop(ctx, c, request, stopStallTimeout, operations.RepeatWithin(ctx))
	// The topics have stopped, and a repeat of the request could no longer tell what they may have lost.
	if err != nil && stopped.Partitions != nil {
		stopped.Warnings, err = append(stopped.Warnings, "the topics are no longer mirrors, but it is not known where they have stopped: "+InWords(err)), nil
	}
	stopped.LeftOut, stopped.Warnings = linkSentences(stopped.LeftOut), linkSentences(stopped.Warnings)
	return stopped, err
}
