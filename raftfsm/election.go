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
	// splitVoteInterval limits the early retries after a split vote. Further rounds are left to Raft's
	// own randomised timer, which copes better with slow disks.
	splitVoteInterval = 4 * heartbeatTimeout
)

// RequestPreVote retries on a new connection, since a lost request costs a whole election timeout.
func (t *transport) RequestPreVote(id raft.ServerID, address raft.ServerAddress,
	request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse,
) error {
	return retryStaleConnections(func() error { return t.NetworkTransport.RequestPreVote(id, address, request, response) })
}

// RequestVote retries like RequestPreVote, and also cuts a split vote short (see winsSplitVote).
func (t *transport) RequestVote(id raft.ServerID, address raft.ServerAddress,
	request *raft.RequestVoteRequest, response *raft.RequestVoteResponse,
) error {
	err := retryStaleConnections(func() error { return t.NetworkTransport.RequestVote(id, address, request, response) })
	if err == nil && !response.Granted && response.Term == request.Term && t.log.winsSplitVote(request) {
		// Only a higher term makes a candidate step down before its timer fires. Raising the term is always safe.
		response.Term++
		t.log.campaignAgain()
	}
	return err
}

// retryStaleConnections calls send until it succeeds, or has tried a new connection. The pooled
// connections may all lead to the node's previous process.
func retryStaleConnections(send func() error) (err error) {
	for range pooledConnections + 1 {
		if err = send(); err == nil {
			break
		}
	}
	return err
}

// winsSplitVote is called after a voter has denied this node's request. It waits briefly, and then
// reports whether the term still has no leader and this node should campaign again early. Of two
// candidates only one does so: that with the more up-to-date log, or else that with the higher ID.
func (l *Log) winsSplitVote(own *raft.RequestVoteRequest) (wins bool) {
	<-l.started
	if !notify.Sleep(l.ctx, splitVotePause, nil) || l.raft.State() != raft.Candidate || l.Term() != own.Term {
		return false
	}
	if other := l.lastVoteRequest.Load(); other != nil && other.Term == own.Term &&
		cmp.Or(cmp.Compare(own.LastLogTerm, other.LastLogTerm), cmp.Compare(own.LastLogIndex, other.LastLogIndex), bytes.Compare(own.ID, other.ID)) > 0 {
		l.splitVoteRetries.Do(func() { wins = true })
	}
	return wins
}

// campaignAgain starts a new election as soon as this node has stepped down as a candidate.
func (l *Log) campaignAgain() {
	l.spawn(func() {
		if notify.Until(l.ctx, l.Changed, func() bool { return l.raft.State() != raft.Candidate }) == nil && l.raft.State() == raft.Follower && l.Leader() == "" {
			_ = l.Campaign() // If it fails, the election timeout is the fallback.
		}
	})
}

// skipFirstTimeout makes a voter that knows no leader ask for votes at once. It relies on the library
// firing its heartbeat timer when the timeout is lowered. Pre-vote keeps this from disturbing a
// cluster that has a leader.
func (l *Log) skipFirstTimeout() {
	config := l.raft.ReloadableConfig()
	config.HeartbeatTimeout -= time.Microsecond
	_ = l.raft.ReloadConfig(config) // The configuration is known to be valid.
}
