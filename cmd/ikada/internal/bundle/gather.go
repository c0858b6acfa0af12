package bundle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/operations"
)

// maxAtOnce bounds the brokers and the cluster's parts that are read at one time, and so the memory that they take.
const maxAtOnce = 16

// part is one file of the archive. If read returns content with its error, the content is incomplete and is kept.
type part struct {
	file string
	read func(context.Context, source) (content any, err error)
}

// source is where a part is read from.
type source struct {
	*operations.Cluster
	// broker is the one that the part is about. For a part about the cluster, it is the first of answering.
	broker int32
	// answering has the IDs of the brokers that answer, in order, and complete says that no other is running.
	answering []int32
	complete  bool
}

// gatherer fills an archive.
type gatherer struct {
	client  *client.Client
	archive *archive
	// patience is how long one part may take.
	patience time.Duration

	mu sync.Mutex
	// statuses has the view of each broker that has given one.
	statuses map[int32]admin.Status
}

// gather fails only if there is nothing to gather. What it cannot get is noted in the archive.
func gather(ctx context.Context, c *client.Client, to *archive) error {
	g := &gatherer{client: c, archive: to, patience: c.Timeout / 3, statuses: map[int32]admin.Status{}}
	cluster, err := client.BrokersRequest().RequestWith(ctx, c)
	if err != nil {
		return err
	}
	answering := g.findAnswering(ctx, cluster.Brokers)
	if len(answering) == 0 {
		return errors.New("none of the cluster's brokers answers")
	}
	from := source{broker: answering[0], answering: answering, complete: len(answering) == len(cluster.Brokers)}
	var reading errgroup.Group
	reading.SetLimit(maxAtOnce)
	for _, p := range clusterParts {
		reading.Go(func() error { return g.read(ctx, from, "cluster/", p) })
	}
	for _, broker := range answering {
		reading.Go(func() error { return g.read(ctx, source{broker: broker}, brokerFolder(broker), g.brokerParts()...) })
	}
	if err := reading.Wait(); err != nil {
		return err
	}
	g.noteFenced(cluster.Brokers)
	to.add("summary.txt", g.summary(cluster))
	return nil
}

func brokerFolder(id int32) string { return fmt.Sprintf("brokers/%d/", id) }

// findAnswering returns the brokers that answer, and notes the others. Asking only those keeps a dead broker from
// using up the time of every part.
func (g *gatherer) findAnswering(ctx context.Context, brokers []kmsg.MetadataResponseBroker) (answering []int32) {
	failures := operations.SideBySide(brokers, func(b kmsg.MetadataResponseBroker) error {
		return g.client.AwaitAnswer(ctx, client.AddressOf(b), g.patience/2)
	})
	for i, b := range brokers {
		if failures[i] == nil {
			answering = append(answering, b.NodeID)
		} else {
			g.archive.miss(brokerFolder(b.NodeID), fmt.Errorf("the broker cannot be reached at %s: %w", client.AddressOf(b), failures[i]))
		}
	}
	slices.Sort(answering)
	return answering
}

// noteFenced notes the brokers that are registered, and that Kafka's Metadata response leaves out. They are not
// contacted, because the address of a broker that has long been away may belong to another cluster by now.
func (g *gatherer) noteFenced(listed []kmsg.MetadataResponseBroker) {
	fenced := map[int32]string{}
	for _, status := range g.statuses {
		for _, b := range status.Brokers {
			fenced[b.ID] = b.Address
		}
	}
	for _, b := range listed {
		delete(fenced, b.NodeID)
	}
	for id, address := range fenced {
		g.archive.miss(brokerFolder(id), fmt.Errorf("the broker is fenced; if its process runs, make another bundle with -b %s", address))
	}
}

// read adds some parts in turn. It has a client of its own, because a broker answers the requests of one connection
// in order, and so one that hangs would hold up the other parts.
func (g *gatherer) read(ctx context.Context, from source, folder string, parts ...part) (err error) {
	if from.Cluster, err = operations.Connect(operations.Options{Open: g.client.Another, Timeout: g.client.Timeout}); err != nil {
		return err
	}
	defer from.Close()
	for _, p := range parts {
		content, err := g.attempt(ctx, from, p)
		if content != nil {
			g.archive.add(folder+p.file, content)
		}
		switch {
		case errors.Is(err, context.DeadlineExceeded):
			g.archive.miss(folder+p.file, fmt.Errorf("no answer in time; a longer --timeout may help (%w)", err))
		case err != nil:
			g.archive.miss(folder+p.file, client.ExplainClosed(err))
		}
	}
	return nil
}

// attempt asks again while the broker is merely slow to accept a connection, as an overloaded one is.
func (g *gatherer) attempt(ctx context.Context, from source, p part) (any, error) {
	ctx, cancel := context.WithTimeout(ctx, g.patience)
	defer cancel()
	for {
		content, err := p.read(ctx, from)
		if !client.Silent(err) || !notify.Sleep(ctx, operations.RetryPause, nil) {
			return content, err
		}
	}
}

// summary has each broker's version and view of the cluster, for a reader who has just opened the archive.
func (g *gatherer) summary(cluster *kmsg.MetadataResponse) string {
	var text strings.Builder
	line := func(format string, args ...any) { text.WriteString(output.Escape(fmt.Sprintf(format, args...)) + "\n") }
	line("Cluster %s, with %d broker(s) listed. manifest.json says what is missing from this archive.", g.client.Target.ClusterID, len(cluster.Brokers))
	for _, id := range slices.Sorted(maps.Keys(g.statuses)) {
		status := g.statuses[id]
		self, _ := operations.Registered(status, id) // A broker that has been removed has no version to show.
		line("")
		line("Broker %d runs version %s at cluster level %d, and sees %d topic(s) with %d partition(s).", id, self.Build, status.Level, status.Topics, status.Partitions)
		if status.Unready != "" {
			line("  It is not ready: %s", status.Unready)
		}
		problems := status.Problems()
		for _, problem := range problems {
			line("  Problem: %s", problem.What)
		}
		if len(problems) == 0 {
			line("  It knows of no problem.")
		}
	}
	return text.String()
}
