package raftfsm

import (
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ikada-io/ikada/metadata"
)

// Raft learns of a new term only by storing it, which a node whose disk hangs cannot do. Such a node finds
// the leader from the requests that arrive. That decides only where it sends its own, and never a vote.

// announcementLifetime is how long a leader counts as running after its last request. A request may wait
// for rpcTimeout before the next one is sent.
const announcementLifetime = rpcTimeout + 2*heartbeatTimeout

// announcedLeader is the leader of the highest term from which a request has arrived.
type announcedLeader struct {
	mu      sync.Mutex
	term    uint64
	node    metadata.NodeID
	expires time.Time
	// expiry raises Log.changed at expires.
	expiry *time.Timer
}

// get returns the term, and its leader unless that has fallen silent.
func (a *announcedLeader) get() (uint64, metadata.NodeID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !time.Now().Before(a.expires) {
		return a.term, ""
	}
	return a.term, a.node
}

// noteLeader is called for each request that is about to wait for Raft's main goroutine.
func (l *Log) noteLeader(request *raft.AppendEntriesRequest) {
	a, now := &l.announced, time.Now()
	a.mu.Lock()
	defer a.mu.Unlock()
	if request.Term < a.term {
		return
	}
	if request.Term > a.term || !now.Before(a.expires) {
		defer l.changed.Raise()
	}
	a.term, a.node, a.expires = request.Term, metadata.NodeID(request.ID), now.Add(announcementLifetime)
	if a.expiry == nil {
		a.expiry = time.AfterFunc(announcementLifetime, l.changed.Raise)
	} else {
		a.expiry.Reset(announcementLifetime)
	}
}

// newerLeader reports whether noteLeader knows more about the leader than Raft does. If so it returns that
// leader, or "" if it has fallen silent.
func (l *Log) newerLeader() (leader metadata.NodeID, newer bool) {
	announced, leader := l.announced.get()
	term, options := l.Term(), &l.store.options
	// A candidate may hang while it stores its vote, and then lose the election. One whose disk works has
	// the same term as the last leader only because that has fallen silent.
	return leader, announced > term || announced == term && l.raft.State() == raft.Candidate && options.Env.Disks.Disk(options.Dir).Hung()
}
