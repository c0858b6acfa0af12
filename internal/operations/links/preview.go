package links

import (
	"context"
	"fmt"
	"time"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// StopPreview is what a promotion or a failover would find now.
type StopPreview struct {
	Mirrors  []Mirror `json:"mirrors" doc:"The topics that would take writes."`
	Lag      Lag      `json:"lag" doc:"What a failover of them may lose."`
	Problems []string `json:"problems"`
	LeftOut  []string `json:"left_out"`
}

// PreviewStop describes those of a link's read-only topics that are chosen.
func PreviewStop(ctx context.Context, c *operations.Cluster, name string, chosen func(topic string) bool) (StopPreview, error) {
	link, err := Describe(ctx, c, admin.LinkQuery{Name: name})
	return previewOf(link, chosen), err
}

func previewOf(link admin.Link, chosen func(string) bool) StopPreview {
	preview := StopPreview{Problems: operations.CutEach(link.Problems), LeftOut: operations.CutEach(link.LeftOut)}
	var total admin.Lag
	for _, topic := range link.Mirrors {
		if chosen(topic.Topic) && !takesWrites(topic.State) {
			total.Add(topic.Lag)
			preview.Mirrors = append(preview.Mirrors, MirrorOf(topic))
		}
	}
	preview.Lag = *lagOf(admin.LinkActive, total)
	return preview
}

// losses describes the topics that are not known to be complete.
func (p StopPreview) losses() (losses []string) {
	for _, topic := range p.Mirrors {
		if topic.Lag == nil || topic.Lag.LastRecords == 0 && topic.Lag.Unknown == 0 {
			continue
		}
		loss := fmt.Sprintf("topic %s is behind by an unknown time", topic.Topic)
		if seconds := topic.Lag.Seconds; seconds != nil {
			age := time.Duration(*seconds * float64(time.Second)).Round(100 * time.Millisecond)
			loss = fmt.Sprintf("topic %s was last known to be complete %s ago", topic.Topic, age)
		}
		if topic.Lag.LastRecords > 0 {
			loss += fmt.Sprintf(", and lacks at least %d record(s)", topic.Lag.LastRecords)
		}
		losses = append(losses, loss)
	}
	return losses
}
