package controller

import (
	"maps"
	"slices"
	"time"

	"github.com/ikada-io/ikada/metadata"
)

func (q *quorum) decidePlanned(decision func(*Draft) error) {
	q.prepareTransfers(decision, func() { _ = q.decide(decision) })
}

// prepareTransfers calls then once the leaders that a decision would replace have answered, or
// their time is up.
func (q *quorum) prepareTransfers(decision func(*Draft) error, then func()) {
	trial := q.draft()
	trial.transfers.prepared = nil
	_ = decision(trial)
	wanted, asked, over := trial.transfers.wanted, time.Now(), false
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
	q.after(TransferCallTimeout, finish)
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

// prepareTransfers looks again and again where a broker would wait.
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
		if behind && p.now()-began < TransferCatchUpTimeout {
			return true
		}
		p.message(route{p.id, quorumHost}, func() { reply(answers) })
		return false
	})
}
