package raftfsm

import (
	"bytes"
	"cmp"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ikada-io/ikada/internal/notify"
)

const (
	// splitPause gives the other voters time to decide between two candidates.
	splitPause = 200 * time.Millisecond
	// splitInterval leaves later rounds to Raft's own timer, which suits slow disks better.
	splitInterval = 4 * silenceTimeout
)

// RequestPreVote and RequestVote try again, since a lost vote costs a whole election timeout.
func (t *transport) RequestPreVote(id raft.ServerID, address raft.ServerAddress,
	request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse,
) error {
	return pastStaleConnections(func() error { return t.NetworkTransport.RequestPreVote(id, address, request, response) })
}

func (t *transport) RequestVote(id raft.ServerID, address raft.ServerAddress,
	request *raft.RequestVoteRequest, response *raft.RequestVoteResponse,
) error {
	err := pastStaleConnections(func() error { return t.NetworkTransport.RequestVote(id, address, request, response) })
	if err == nil && !response.Granted && response.Term == request.Term && t.log.winsSplitVote(request) {
		// Only a newer term makes a candidate give up before its timer. Raising one is always safe.
		response.Term++
		t.log.standAgain()
	}
	return err
}

// pastStaleConnections outlasts the pooled connections to a node's previous process.
func pastStaleConnections(send func() error) (err error) {
	for range pooledConnections + 1 {
		if err = send(); err == nil {
			break
		}
	}
	return err
}

// winsSplitVote waits to see whether anyone is elected in the term of a refused bid. If not, of
// two rivals only the one with the longer log, or else the higher ID, stands again early.
func (l *Log) winsSplitVote(bid *raft.RequestVoteRequest) (wins bool) {
	<-l.started
	if !notify.Sleep(l.ctx, splitPause, nil) || l.raft.State() != raft.Candidate || l.Term() != bid.Term {
		return false
	}
	if rival := l.rival.Load(); rival != nil && rival.Term == bid.Term &&
		cmp.Or(cmp.Compare(bid.LastLogTerm, rival.LastLogTerm), cmp.Compare(bid.LastLogIndex, rival.LastLogIndex), bytes.Compare(bid.ID, rival.ID)) > 0 {
		l.splits.Do(func() { wins = true })
	}
	return wins
}

// standAgain campaigns as soon as Raft has given up the last bid.
func (l *Log) standAgain() {
	l.spawn(func() {
		if notify.Until(l.ctx, l.Changed, func() bool { return l.raft.State() != raft.Candidate }) == nil && l.raft.State() == raft.Follower && l.Leader() == "" {
			_ = l.Campaign() // the election timeout is the fallback
		}
	})
}

// skipFirstTimeout has a voter that knows no leader ask for votes now: lowering the heartbeat
// timeout fires its timer. Pre-vote keeps this from disturbing a cluster that has a leader.
func (l *Log) skipFirstTimeout() {
	config := l.raft.ReloadableConfig()
	config.HeartbeatTimeout -= time.Microsecond
	_ = l.raft.ReloadConfig(config) // valid by construction
}
