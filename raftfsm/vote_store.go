package raftfsm

import (
	"bytes"
	"errors"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

// The keys under which the Raft library keeps its term and its last vote.
var (
	termKey          = []byte("CurrentTerm")
	voteTermKey      = []byte("LastVoteTerm")
	voteCandidateKey = []byte("LastVoteCand")
)

// voteStore is the term and the vote as Raft sees them.
//
// Raft writes a vote's term and then its candidate. A crash in between would give the new term's vote
// to the previous candidate, whose log Raft would then not even look at. So the order is reversed: the
// new candidate beside the old term is harmless, since that term is over.
type voteStore struct {
	store raft.StableStore
	// fail hears of damage, and of a failed write. Raft would only refuse its vote, each time.
	fail func(error)
	// voteTerm waits for its candidate. Raft votes on one goroutine.
	voteTerm uint64
}

func (s *voteStore) SetUint64(key []byte, value uint64) error {
	if bytes.Equal(key, voteTermKey) {
		s.voteTerm = value
		return nil
	}
	return s.report(s.store.SetUint64(key, value))
}

func (s *voteStore) Set(key, value []byte) error {
	err := s.store.Set(key, value)
	if err == nil && bytes.Equal(key, voteCandidateKey) {
		err = s.store.SetUint64(voteTermKey, s.voteTerm)
	}
	return s.report(err)
}

func (s *voteStore) Get(key []byte) ([]byte, error) {
	value, err := s.store.Get(key)
	return value, s.report(err)
}

func (s *voteStore) GetUint64(key []byte) (uint64, error) {
	value, err := s.store.GetUint64(key)
	return value, s.report(err)
}

func (s *voteStore) report(err error) error {
	if err != nil && !errors.Is(err, raftboltdb.ErrKeyNotFound) {
		s.fail(err)
	}
	return err
}
