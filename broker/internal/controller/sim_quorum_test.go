package controller

import (
	"context"
	"fmt"
	"time"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// quorum is Raft as its users see it: one log, which grows while there is a leader and reaches
// each broker late. It runs the controller's own decisions and roster.
type quorum struct {
	*sim
	log        []entry
	heartbeats HeartbeatTracker
	// outages counts the faults that leave it without a leader.
	outages int

	prepared PreparedTransfers
	// completingReassignments says that a round of finishMoves waits for handovers.
	completingReassignments bool
}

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
	q.heartbeats = HeartbeatTracker{config.BrokerSessionTimeout.Get(q.settings), map[metadata.NodeID]brokerSession{}}
	for broker := range q.image().Brokers() {
		q.heartbeats.sessions[broker.Node] = brokerSession{}
	}
}

func (q *quorum) draft() *Draft {
	return &Draft{image: q.image(), static: q.settings, expired: q.heartbeats.Expired(), transfers: newTransferState(q.prepared, time.Now())}
}

// decide does nothing during an outage.
func (q *quorum) decide(decision func(*Draft) error) error {
	if q.outages > 0 {
		return errNoAnswer
	}
	d := q.draft()
	err := d.Run(decision)
	q.commit(d.records)
	return err
}

func (q *quorum) initiate(decision func(*Draft)) {
	_ = q.decide(func(d *Draft) error {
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
			if was != nil && len(except(was.Replicas, is.Replicas)) > 0 {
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
	decision := func(d *Draft) error {
		AdvanceReassignments(d, keys)
		return nil
	}
	if _ = q.decide(decision); !q.completingReassignments {
		q.completingReassignments = true
		q.prepareTransfers(decision, func() {
			q.completingReassignments = false
			_ = q.decide(decision)
		})
	}
}

func (q *quorum) fenceAndUnfence() {
	toFence, toUnfence := q.heartbeats.Review(q.image())
	if len(toFence)+len(toUnfence) == 0 {
		return
	}
	q.after(q.latency(), func() {
		q.initiate(func(d *Draft) {
			for _, p := range toFence {
				Fence(d, p)
			}
			for _, p := range toUnfence {
				Unfence(d, p)
			}
		})
	})
}

// noticeRefusal is the controller's call to a node whose heartbeat connection has closed.
func (q *quorum) noticeRefusal(m *machine) {
	node := m.node
	beats := q.heartbeats.sessions[node].heartbeats
	q.message(route{m.id, quorumHost}, func() {
		q.heartbeats.RecordRefusal(node, beats)
		q.fenceAndUnfence()
	})
}

func (q *quorum) recoverLeaderless() {
	view := q.draft()
	for partition := range view.image.Partitions() {
		if partition.Leader == metadata.NoBroker {
			q.askLogEnds(partition, replicasToQuery(view, q.settings, partition), func(answers LogEndQuery) {
				q.initiate(func(d *Draft) {
					ElectLongestLogs(d, []LogEndQuery{answers})
					q.acceptLoss(d, answers)
				})
			})
		}
	}
}

// acceptLoss is an operator who lets a partition go on as soon as every complete copy is gone. It
// excuses nothing: the longest log must still hold whatever any replica does.
func (q *quorum) acceptLoss(d *Draft, answers LogEndQuery) {
	partition := answers.Partition
	if d.image.Partition(partition.Key) == partition && NeedsUncleanElection(d.image, partition) && answers.CompleteLogsLost() {
		q.note("the operator accepts a loss")
		ref := TopicPartition{d.image.Topic(partition.Key.Topic).Name, partition.Key.Partition}
		_, _ = ElectLeaders(d, ElectionRequest{Partitions: []TopicPartition{ref}, Unclean: true, Queries: map[metadata.TopicIDPartition]LogEndQuery{partition.Key: answers}})
	}
}

// askLogEnds calls then, some time after the last of the brokers has answered.
func (q *quorum) askLogEnds(partition *metadata.Partition, brokers []int32, then func(LogEndQuery)) {
	answers := LogEndQuery{partition, map[int32]LogEndAnswer{}}
	for _, id := range brokers {
		q.message(route{quorumHost, id}, func() {
			p := q.machine(id).process
			if p == nil || !p.joined {
				return
			}
			for _, end := range p.manager.LogEnds([]metadata.TopicIDPartition{partition.Key}) {
				q.message(route{id, quorumHost}, func() {
					if answers.Answers[id] = (LogEndAnswer{p.self.Epoch, end}); len(answers.Answers) == len(brokers) {
						q.after(q.latency(), func() { then(answers) })
					}
				})
			}
		})
	}
}

func (p *simProcess) beat() bool {
	if !p.alive() || p.paused[p.id] {
		return p.alive()
	}
	node, beat := p.node, Heartbeat{Incarnation: p.incarnation}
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

// followLog brings the process one or more entries nearer to the end of the log.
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

// simCall is a request to the controller. Like a Client's, it is repeated until its outcome is in
// the caller's Image.
type simCall struct {
	done    func(error)
	over    bool
	version uint64
	outcome error
}

func (p *simProcess) request(ctx context.Context, decision func(*Draft) error, done func(error)) {
	call := &simCall{done: done}
	attempt := func() bool {
		if call.over || ctx.Err() != nil {
			return false
		}
		p.message(route{p.id, quorumHost}, func() {
			if p.quorum.outages > 0 {
				return
			}
			outcome := p.quorum.decide(decision)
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

// await is request for the broker's own goroutines.
func await[Request, Result any](ctx context.Context, p *simProcess, op operation[Request, Result], request Request) error {
	answered := make(chan error, 1)
	p.ask(op.name, func() {
		if !p.doomed.Load() {
			p.request(ctx, op.on(request), func(err error) { answered <- err })
		}
	})
	select {
	case err := <-answered:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (op operation[Request, Result]) on(request Request) func(*Draft) error {
	return func(d *Draft) error {
		_, err := op.decide(d, request)
		return err
	}
}

func (p *simProcess) AlterPartition(ctx context.Context, broker int32, epoch int64, changes []metadata.ISRChange) error {
	return await(ctx, p, alterPartitionOp, Report[metadata.ISRChange]{BrokerIDAndEpoch{broker, epoch}, changes})
}

func (p *simProcess) ReportLost(ctx context.Context, broker int32, epoch int64, keys []metadata.TopicIDPartition) error {
	return await(ctx, p, reportLostOp, Report[metadata.TopicIDPartition]{BrokerIDAndEpoch{broker, epoch}, keys})
}

func (p *simProcess) ConfirmDeleted(ctx context.Context, broker int32, epoch int64, topics []metadata.TopicID) error {
	return await(ctx, p, confirmDeletedOp, Report[metadata.TopicID]{BrokerIDAndEpoch{broker, epoch}, topics})
}
