package raftfsm

import (
	"bytes"
	"cmp"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ikada-io/ikada/internal/notify"
)

const (
	// splitVotePause gives the other voters time to decide between two candidates.
	splitVotePause = 200 * time.Millisecond
	// splitVoteInterval leaves later rounds to Raft's own timer, which suits slow disks better.
	splitVoteInterval = 4 * heartbeatTimeout
)

// RequestPreVote and RequestVote try again, since a lost vote costs a whole election timeout.
func (t *transport) RequestPreVote(id raft.ServerID, address raft.ServerAddress,
	request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse,
) error {
	return retryStaleConnections(func() error { return t.NetworkTransport.RequestPreVote(id, address, request, response) })
}

func (t *transport) RequestVote(id raft.ServerID, address raft.ServerAddress,
	request *raft.RequestVoteRequest, response *raft.RequestVoteResponse,
) error {
	err := retryStaleConnections(func() error { return t.NetworkTransport.RequestVote(id, address, request, response) })
	if err == nil && !response.Granted && response.Term == request.Term && t.log.winsSplitVote(request) {
		// Only a newer term makes a candidate give up before its timer. Raising one is always safe.
		response.Term++
		t.log.campaignAgain()
	}
	return err
}

// retryStaleConnections outlasts the pooled connections to a node's previous process.
func retryStaleConnections(send func() error) (err error) {
	for range pooledConnections + 1 {
		if err = send(); err == nil {
			break
		}
	}
	return err
}

// winsSplitVote waits to see whether anyone is elected in the term of a refused bid. If not, of
// two rivals only the one with the longer log, or else the higher ID, stands again early.
func (l *Log) winsSplitVote(voteRequest *raft.RequestVoteRequest) (wins bool) {
	<-l.started
	if !notify.Sleep(l.ctx, splitVotePause, nil) || l.raft.State() != raft.Candidate || l.Term() != voteRequest.Term {
		return false
	}
	if rival := l.lastVoteRequest.Load(); rival != nil && rival.Term == voteRequest.Term &&
		cmp.Or(cmp.Compare(voteRequest.LastLogTerm, rival.LastLogTerm), cmp.Compare(voteRequest.LastLogIndex, rival.LastLogIndex), bytes.Compare(voteRequest.ID, rival.ID)) > 0 {
		l.splitVoteRetries.Do(func() { wins = true })
	}
	return wins
}

// campaignAgain campaigns as soon as Raft has given up the last bid.
func (l *Log) campaignAgain() {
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
