package workloads

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/test/bench/internal/load"
	"github.com/ikada-io/ikada/test/bench/internal/report"
	"github.com/ikada-io/ikada/test/internal/harness"
)

const (
	rateRatioFigure = "throughput, link ÷ MirrorMaker"
	cpuRatioFigure  = "copying CPU, link ÷ MirrorMaker"
	// The measured rounds are of an even number, so that each copier goes first equally often.
	warmingCopies, measuredCopies = 3, 2
)

var linkBacklog = func() Workload {
	w := linkWorkload("link-backlog", "a link and MirrorMaker 2 take turns to copy the same backlog from Kafka", harness.Kafka, 1, measureLinkBacklog)
	w.Targets = map[string]string{rateRatioFigure: "≥ 3", cpuRatioFigure: "≤ 0.2"}
	w.Settings = map[string]string{"http.profiling": "true"}
	return w
}()

// mirrorMakerSettings are chosen for throughput, and switch off all work but the copying of records.
var mirrorMakerSettings = map[string]string{
	"source->target.topics":           linkedTopics,
	"tasks.max":                       "3", // The link has a fetcher on each of three brokers.
	"replication.factor":              "3",
	"refresh.topics.interval.seconds": "1",
	"emit.heartbeats.enabled":         "false",
	"emit.checkpoints.enabled":        "false",
	"emit.offset-syncs.enabled":       "false",
	"sync.topic.acls.enabled":         "false",

	"source.consumer.max.poll.records":     "2000",
	"source.consumer.receive.buffer.bytes": "-1",

	"target.producer.batch.size":                            "262144",
	"target.producer.linger.ms":                             "10",
	"target.producer.max.request.size":                      "4194304",
	"target.producer.send.buffer.bytes":                     "-1",
	"target.producer.enable.idempotence":                    "true",
	"target.producer.max.in.flight.requests.per.connection": "5",

	// The worker must stay in its group while it is frozen.
	"target.session.timeout.ms": "300000",
}

// A copier is the link or MirrorMaker, with what its measured turns have taken.
type copier struct {
	name string
	// prefix starts the name of a topic's copy.
	prefix    string
	setPaused func(ctx context.Context, paused bool) error
	// meter runs a turn, and adds its CPU to the sums below.
	meter func(ctx context.Context, turn func() error) error

	bytes   int64
	elapsed time.Duration
	// copying is the CPU of the copier itself, and total includes the brokers' storing of the records.
	copying, total, compilers time.Duration
}

func (c *copier) rate() float64 { return float64(c.bytes) / 1e6 / c.elapsed.Seconds() }

func (c *copier) perGigabyte(cpu time.Duration) float64 {
	return cpu.Seconds() / (float64(c.bytes) / 1e9)
}

// backlogTrial is the state of link-backlog. Between turns both copiers are paused.
type backlogTrial struct {
	linkTrial
	process           *harness.MirrorMaker
	link, mirrorMaker copier
}

func measureLinkBacklog(ctx context.Context, trial linkTrial) (err error) {
	t := &backlogTrial{linkTrial: trial}
	if t.process, err = harness.StartMirrorMaker(t.source.Cluster, t.Cluster, mirrorMakerSettings); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.process.Kill()) }()
	if err := t.createLink(ctx); err != nil {
		return err
	}
	t.link = copier{name: "link", setPaused: t.setLinkPaused, meter: t.meterLink}
	t.mirrorMaker = copier{name: "MirrorMaker", prefix: "source.", setPaused: t.setMirrorMakerPaused, meter: t.meterMirrorMaker}
	order := []*copier{&t.link, &t.mirrorMaker}
	for round := range warmingCopies + measuredCopies {
		t.Unmeasured = round < warmingCopies
		if err := t.copyRound(ctx, order); err != nil {
			return fmt.Errorf("%w\n--- MirrorMaker\n%s", err, t.process.LogTail())
		}
		slices.Reverse(order)
	}
	t.compare(rateRatioFigure, ThroughputFigure, megabytesPerSecond, (*copier).rate)
	t.compare(cpuRatioFigure, "copying CPU", secondsPerGigabyte, func(c *copier) float64 { return c.perGigabyte(c.copying) })
	t.compare("total CPU, link ÷ MirrorMaker", "total CPU", secondsPerGigabyte, func(c *copier) float64 { return c.perGigabyte(c.total) })
	t.record("JIT compilers, not counted, MirrorMaker", describing(secondsPerGigabyte), t.mirrorMaker.perGigabyte(t.mirrorMaker.compilers))
	return nil
}

func (t *backlogTrial) compare(ratioName, name string, u report.Unit, of func(*copier) float64) {
	if rival := of(&t.mirrorMaker); rival > 0 { // A tiny backlog may take less than one tick of CPU.
		t.record(ratioName, report.Unit{Symbol: ratio.Symbol, Better: u.Better}, of(&t.link)/rival)
	}
	t.record(name+", link", u, of(&t.link))
	t.record(name+", MirrorMaker", u, of(&t.mirrorMaker))
}

// copyRound writes a backlog to a new topic, which both copiers already follow, and has each copy it in turn.
func (t *backlogTrial) copyRound(ctx context.Context, order []*copier) error {
	if err := t.source.deleteTopics(ctx); err != nil {
		return err
	}
	spec := smallBatchSpec
	spec.Consumers = 0
	topic, generator, err := t.source.openLoad(ctx, spec, nil)
	if err != nil {
		return err
	}
	defer generator.Close()
	seeds, err := t.sourceRecords(ctx, topic)
	if err != nil {
		return err
	}
	for _, c := range order {
		if err := errors.Join(t.copyUpTo(ctx, c, topic, seeds), c.setPaused(ctx, true)); err != nil {
			return err
		}
	}
	// MirrorMaker has now let go of the last round's topic, and will not create its copy again.
	if err := t.deleteTopics(ctx); err != nil {
		return err
	}
	t.topics = []string{t.link.prefix + topic, t.mirrorMaker.prefix + topic}
	written, err := generator.Write(ctx, load.Limit{Duration: trialTimeout, Bytes: t.TrialMB * 1e6 / 3})
	if err != nil {
		return err
	}
	for _, c := range order {
		if err := errors.Join(t.takeTurn(ctx, c, topic, seeds, written), c.setPaused(ctx, true)); err != nil {
			return err
		}
	}
	return nil
}

func (t *backlogTrial) takeTurn(ctx context.Context, c *copier, topic string, seeds int64, backlog load.Result) error {
	if err := t.prepareMemory(backlog.Bytes); err != nil {
		return err
	}
	if early, err := committedRecords(ctx, t.kafka, c.prefix+topic); err != nil || early != seeds {
		return errors.Join(err, fmt.Errorf("%s has %d records before its turn, and not %d", c.name, early, seeds))
	}
	turn := func() error {
		start := time.Now()
		err := t.copyUpTo(ctx, c, topic, seeds+backlog.Records)
		backlog.Elapsed = time.Since(start)
		log.Printf("%s copied %.0f MB/s (warming: %t)", c.name, megabytesPerSecondOf(backlog), t.Unmeasured)
		return err
	}
	if t.Unmeasured {
		return turn()
	}
	err := c.meter(ctx, turn)
	c.bytes, c.elapsed = c.bytes+backlog.Bytes, c.elapsed+backlog.Elapsed
	return err
}

// copyUpTo resumes a copier, and waits until its copy of the topic has exactly that many records.
func (t *backlogTrial) copyUpTo(ctx context.Context, c *copier, topic string, records int64) error {
	if err := c.setPaused(ctx, false); err != nil {
		return err
	}
	for {
		copied, err := committedRecords(ctx, t.kafka, c.prefix+topic)
		if err == nil && copied == records {
			return nil
		}
		if cause := errors.Join(t.process.Check(), pause(ctx, copyPollInterval)); cause != nil || copied > records {
			return errors.Join(fmt.Errorf("%s has copied %d of %d records", c.name, copied, records), err, cause)
		}
	}
}

func (t *backlogTrial) sourceRecords(ctx context.Context, topic string) (int64, error) {
	client, err := t.source.admin()
	if err != nil {
		return 0, err
	}
	defer client.Close()
	return committedRecords(ctx, client, topic)
}

func (t *backlogTrial) setLinkPaused(ctx context.Context, paused bool) error {
	if err := t.ikada.AlterLink(ctx, admin.LinkRequest{Name: linkName, Paused: &paused}); err != nil || !paused {
		return err
	}
	return t.awaitLink(ctx, "no broker fetches", func(link admin.Link) bool {
		return !slices.ContainsFunc(link.Mirrors, func(m admin.MirrorTopic) bool { return m.Lag.Unknown < int(m.PartitionCount) })
	})
}

func (t *backlogTrial) setMirrorMakerPaused(_ context.Context, paused bool) error {
	if paused {
		return t.process.Pause()
	}
	return t.process.Resume()
}

func (t *backlogTrial) meterLink(ctx context.Context, turn func() error) error {
	var spent cost
	share, err := t.profileLink(ctx, func() (err error) {
		spent, err = t.meter(turn)
		return err
	})
	t.link.copying += time.Duration(share * float64(spent.brokers))
	t.link.total += spent.brokers
	return err
}

func (t *backlogTrial) meterMirrorMaker(_ context.Context, turn func() error) error {
	before, beforeErr := t.process.Usage()
	spent, err := t.meter(turn)
	after, afterErr := t.process.Usage()
	compilers := max(0, after.CompilerCPU-before.CompilerCPU)
	own := after.CPU - before.CPU - compilers
	t.mirrorMaker.compilers += compilers
	t.mirrorMaker.copying += own
	t.mirrorMaker.total += own + spent.brokers
	return errors.Join(err, beforeErr, afterErr)
}
