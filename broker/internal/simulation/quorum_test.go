package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ikada-io/ikada/broker/internal/controller"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// quorum simulates Raft and the controller's runtime. There is a single metadata log, which grows only
// while there is a Raft leader and reaches each broker with a delay. The decisions and the heartbeat
// tracker are the real ones.
type quorum struct {
	*sim
	log        []entry
	heartbeats *controller.HeartbeatTracker
	// outages counts the faults that are keeping Raft without a leader.
	outages int

	prepared decide.PreparedTransfers
	// completingReassignments says that completeReassignments is waiting for leadership transfers.
	completingReassignments bool
}

// entry is the result of one entry of the metadata log.
type entry struct {
	image  *metadata.Image
	change metadata.Delta
}

const quorumTick = 250 * time.Millisecond

func newQuorum(s *sim) *quorum {
	q := &quorum{sim: s, log: []entry{{image: metadata.NewImage()}}}
	q.activate()
	q.commit([]metadata.Record{{Cluster: &metadata.Cluster{ID: "simulated", Level: version.MaxLevel}}})
	s.every(quorumTick, func() bool {
		q.heartbeats.Advance(quorumTick, quorumTick)
		q.fenceAndUnfence()
		q.recoverLeaderless()
		q.completeReassignments()
		return true
	})
	return q
}

func (q *quorum) image() *metadata.Image { return q.log[len(q.log)-1].image }

func (q *quorum) activate() {
	q.prepared = nil
	q.heartbeats = controller.NewHeartbeatTracker(config.BrokerSessionTimeout.Get(q.settings))
	for broker := range q.image().Brokers() {
		q.heartbeats.StartSession(broker.Node, 0)
	}
}

func (q *quorum) inputs() decide.Inputs {
	return decide.Inputs{Image: q.image(), Settings: q.settings, Expired: q.heartbeats.Expired(), Prepared: q.prepared, Now: time.Now()}
}

func (q *quorum) draft() *decide.Draft { return decide.NewDraft(q.inputs()) }

func (q *quorum) isLive(id int32) bool {
	broker := q.image().Broker(id)
	return broker != nil && broker.State == metadata.Live
}

// submit runs a decision and commits its records at once. During an outage it does nothing.
func (q *quorum) submit(decision func(*decide.Draft) error) error {
	if q.outages > 0 {
		return errors.New("there is no controller")
	}
	d := q.draft()
	err := d.Run(decision)
	q.commit(d.Records())
	return err
}

// initiate is submit for a decision that the controller makes of its own accord.
func (q *quorum) initiate(decision func(*decide.Draft)) {
	_ = q.submit(func(d *decide.Draft) error {
		decision(d)
		return nil
	})
}

func (q *quorum) commit(records []metadata.Record) {
	if len(records) == 0 {
		return
	}
	before := q.image()
	image, change := before.Apply(uint64(len(q.log)), records)
	q.log = append(q.log, entry{image, change})
	for _, record := range records {
		if b := record.Broker; b != nil {
			q.note("broker %d@%d is %s", b.ID, b.Epoch, b.State)
		}
	}
	for _, l := range q.models {
		if was, is := before.Partition(l.key), image.Partition(l.key); is != nil && is != was {
			q.note("%s: %s", l, describePartition(is))
			if was != nil && slices.ContainsFunc(was.Replicas, func(id int32) bool { return !slices.Contains(is.Replicas, id) }) {
				l.replicasDropped(is)
			}
		}
	}
	for _, p := range q.processes() {
		p.followLog()
	}
	q.after(q.latency(), q.completeReassignments)
}

func describePartition(p *metadata.Partition) string {
	text := fmt.Sprintf("leader %d@%d of %v isr %v eligible %v minimum %d", p.Leader, p.LeaderEpoch, p.Replicas, p.ISR, p.ELR, p.MinISR)
	if p.Reassignment != nil {
		text += fmt.Sprintf(" adding %v removing %v", p.Reassignment.Adding, p.Reassignment.Removing)
	}
	return text
}

func (q *quorum) completeReassignments() {
	var keys []metadata.TopicIDPartition
	for partition := range q.image().Partitions() {
		keys = append(keys, partition.Key)
	}
	decision := func(d *decide.Draft) error {
		decide.AdvanceReassignments(d, keys)
		return nil
	}
	if _ = q.submit(decision); !q.completingReassignments {
		q.completingReassignments = true
		q.prepareTransfers(decision, func() {
			q.completingReassignments = false
			_ = q.submit(decision)
		})
	}
}

func (q *quorum) fenceAndUnfence() {
	toFence, toUnfence := q.heartbeats.Review(q.image())
	if len(toFence)+len(toUnfence) == 0 {
		return
	}
	q.after(q.latency(), func() {
		q.initiate(func(d *decide.Draft) {
			for _, p := range toFence {
				decide.Fence(d, p)
			}
			for _, p := range toUnfence {
				decide.Unfence(d, p)
			}
		})
	})
}

// noticeRefusal simulates the controller's probe of a node whose heartbeat connection has closed.
func (q *quorum) noticeRefusal(m *machine) {
	node := m.node
	beats := q.heartbeats.HeartbeatCount(node)
	q.message(route{m.id, quorumHost}, func() {
		q.heartbeats.RecordRefusal(node, beats)
		q.fenceAndUnfence()
	})
}

func (q *quorum) recoverLeaderless() {
	view := q.draft()
	for partition := range view.Image().Partitions() {
		if partition.Leader == metadata.NoBroker {
			query := decide.RecoveryQueries(view, slices.Values([]metadata.TopicIDPartition{partition.Key}))[partition.Key]
			q.askLogEnds(partition, query.Brokers, func(answers decide.LogEndQuery) {
				q.initiate(func(d *decide.Draft) {
					decide.ElectLongestLogs(d, []decide.LogEndQuery{answers})
					q.acceptLoss(d, answers)
				})
			})
		}
	}
}

// acceptLoss plays an operator who asks for an unclean election as soon as every complete log is gone.
// The model allows no loss for it: the longest log must still have whatever any replica has.
func (q *quorum) acceptLoss(d *decide.Draft, answers decide.LogEndQuery) {
	partition := answers.Partition
	if d.Image().Partition(partition.Key) == partition && decide.NeedsUncleanElection(d.Image(), partition) && answers.CompleteLogsLost() {
		q.note("the operator accepts a loss")
		ref := decide.TopicPartition{Topic: d.Image().Topic(partition.Key.Topic).Name, Partition: partition.Key.Partition}
		_, _ = decide.ElectLeaders(d, decide.ElectionRequest{Partitions: []decide.TopicPartition{ref}, Unclean: true, Queries: decide.LogEndQueries{partition.Key: answers}})
	}
}

// askLogEnds asks brokers where their logs end, and calls then some time after the last has answered.
func (q *quorum) askLogEnds(partition *metadata.Partition, brokers []int32, then func(decide.LogEndQuery)) {
	answers := decide.LogEndQuery{Partition: partition, Brokers: brokers, Answers: map[int32]decide.LogEndAnswer{}}
	for _, id := range brokers {
		q.message(route{quorumHost, id}, func() {
			p := q.machine(id).process
			if p == nil || !p.joined {
				return
			}
			for _, end := range p.manager.LogEnds([]metadata.TopicIDPartition{partition.Key}) {
				q.message(route{id, quorumHost}, func() {
					if answers.Answers[id] = (decide.LogEndAnswer{BrokerEpoch: p.self.Epoch, End: end}); len(answers.Answers) == len(brokers) {
						q.after(q.latency(), func() { then(answers) })
					}
				})
			}
		})
	}
}

// beat sends a heartbeat, and reports whether to go on sending them.
func (p *simProcess) beat() bool {
	if !p.alive() || p.paused[p.id] {
		return p.alive()
	}
	node, beat := p.node, controller.Heartbeat{Incarnation: p.incarnation}
	if p.wantsLive && p.Image().Broker(p.id).State == metadata.Fenced {
		beat.Unfence = p.self.Epoch
	}
	p.message(route{p.id, quorumHost}, func() {
		if p.quorum.outages == 0 {
			if p.quorum.heartbeats.RecordHeartbeat(node, beat) {
				p.quorum.fenceAndUnfence()
			}
			p.contact.Store(new(time.Now()))
		}
	})
	return true
}

// followLog delivers the next entries of the metadata log to the process, until it has them all.
func (p *simProcess) followLog() {
	if p.following || int(p.Image().Version())+1 == len(p.quorum.log) {
		return
	}
	p.following = true
	entries := p.quorum.log[p.Image().Version()+1:]
	if p.chance(0.5) {
		entries = entries[:1+p.random.IntN(len(entries))]
	}
	p.stream(route{quorumHost, p.id}, func() {
		if p.following = false; !p.alive() {
			return
		}
		for _, e := range entries {
			p.unapplied.Merge(e.change)
		}
		p.image.Store(entries[len(entries)-1].image)
		p.answerCalls()
		p.scheduleApply()
		p.followLog()
	})
}

// simCall is a request to the controller. As with a client.Client, it is retried until it is answered,
// and completes once its outcome is in the caller's Image.
type simCall struct {
	done    func(error)
	over    bool
	version uint64
	outcome error
}

func (p *simProcess) request(ctx context.Context, decision func(*decide.Draft) error, done func(error)) {
	call := &simCall{done: done}
	attempt := func() bool {
		if call.over || ctx.Err() != nil {
			return false
		}
		p.message(route{p.id, quorumHost}, func() {
			if p.quorum.outages > 0 {
				return
			}
			outcome := p.quorum.submit(decision)
			version := p.quorum.image().Version()
			p.message(route{quorumHost, p.id}, func() {
				if !call.over {
					call.over, call.version, call.outcome = true, version, outcome
					p.calls = append(p.calls, call)
					p.answerCalls()
				}
			})
		})
		return true
	}
	if attempt() {
		p.every(700*time.Millisecond, attempt)
	}
}

func (p *simProcess) answerCalls() {
	p.calls = filter(p.calls, func(call *simCall) bool {
		applied := call.version <= p.Image().Version()
		if applied {
			p.soon(func() { call.done(call.outcome) })
		}
		return !applied
	})
}

// decisionOf binds a request to its decision, and drops the reply.
func decisionOf[Request, Result any](decision func(*decide.Draft, Request) (Result, error), request Request) func(*decide.Draft) error {
	return func(d *decide.Draft) error {
		_, err := decision(d, request)
		return err
	}
}

// report sends a report from one of the broker's own goroutines, and blocks until it is answered.
func report[T any](ctx context.Context, p *simProcess, name string, decision func(*decide.Draft, decide.Report[T]) (decide.None, error), broker int32, epoch int64, items []T) error {
	request := decide.Report[T]{From: decide.BrokerIDAndEpoch{Broker: broker, Epoch: epoch}, Items: items}
	answered := make(chan error, 1)
	p.ask(name, func() {
		if !p.doomed.Load() {
			p.request(ctx, decisionOf(decision, request), func(err error) { answered <- err })
		}
	})
	select {
	case err := <-answered:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *simProcess) AlterPartition(ctx context.Context, broker int32, epoch int64, changes []metadata.ISRChange) error {
	return report(ctx, p, "change-isr", decide.AlterPartition, broker, epoch, changes)
}

func (p *simProcess) ReportLost(ctx context.Context, broker int32, epoch int64, keys []metadata.TopicIDPartition) error {
	return report(ctx, p, "report-lost", decide.ReportLost, broker, epoch, keys)
}

func (p *simProcess) ReportLogDirs(ctx context.Context, broker int32, epoch int64, dirs metadata.LogDirReport) error {
	decision := func(d *decide.Draft, r decide.Report[metadata.LogDirReport]) (decide.None, error) {
		return decide.ReportLogDirs(d, decide.ReportLogDirsRequest{From: r.From, Report: r.Items[0]})
	}
	return report(ctx, p, "report-log-dirs", decision, broker, epoch, []metadata.LogDirReport{dirs})
}

func (p *simProcess) ConfirmDeleted(ctx context.Context, broker int32, epoch int64, topics []metadata.TopicID) error {
	return report(ctx, p, "confirm-deleted", decide.ConfirmDeleted, broker, epoch, topics)
}
