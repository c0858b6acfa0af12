package simulation

import (
	"maps"
	"slices"
	"time"

	"github.com/ikada-io/ikada/broker/internal/controller"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/metadata"
)

// decidePlanned submits a decision that may change leaders, after preparing the transfers.
func (q *quorum) decidePlanned(decision func(*decide.Draft) error) {
	q.prepareTransfers(decision, func() { _ = q.submit(decision) })
}

// prepareTransfers calls then once the leaders that a decision would replace have answered, or the call
// has timed out.
func (q *quorum) prepareTransfers(decision func(*decide.Draft) error, then func()) {
	wanted := decide.TransfersNeeded(q.inputs(), func(d *decide.Draft) { _ = decision(d) })
	asked, over := time.Now(), false
	if len(wanted) == 0 {
		then()
		return
	}
	finish := func() {
		if !over {
			over = true
			then()
		}
	}
	q.after(controller.TransferCallTimeout, finish)
	for _, id := range slices.Sorted(maps.Keys(wanted)) {
		requests := wanted[id]
		q.message(route{quorumHost, id}, func() {
			q.machine(id).process.prepareTransfers(requests, func(answers []metadata.PreparedTransfer) {
				if over {
					return
				}
				q.prepared = q.prepared.With(answers, nil, asked)
				if delete(wanted, id); len(wanted) == 0 {
					finish()
				}
			})
		})
	}
}

// prepareTransfers polls where a real broker would block, because an event must not wait.
func (p *simProcess) prepareTransfers(requests []metadata.LeadershipTransfer, reply func([]metadata.PreparedTransfer)) {
	if p == nil || !p.joined {
		return
	}
	began := p.now()
	p.every(20*time.Millisecond, func() bool {
		if !p.alive() || p.paused[p.id] {
			return p.alive()
		}
		answers := p.manager.PrepareLeadershipTransfers(withoutWaiting, 0, requests)
		behind := len(answers) < len(requests) || slices.ContainsFunc(answers, func(a metadata.PreparedTransfer) bool { return len(a.Behind) > 0 })
		if behind && p.now()-began < controller.TransferCatchUpTimeout {
			return true
		}
		p.message(route{p.id, quorumHost}, func() { reply(answers) })
		return false
	})
}
