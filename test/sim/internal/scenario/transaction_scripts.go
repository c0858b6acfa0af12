//go:build sim

package scenario

import (
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/test/internal/history"
)

// transactionScripts change a transaction's coordinator at a bad moment.
var transactionScripts = []script{
	{"marker-of-a-dead-coordinator-arrives-in-the-next-transaction", usual.only(), func(s *stage) {
		// In the original protocol, the producer's epoch does not tell two transactions apart.
		producer := s.NewClient("transactor", kgo.TransactionalID("transactor"), kgo.MaxVersions(kversion.V3_8_0()))
		s.beginTransaction(producer, "a")(true)
		if s.coordinator() == s.partition().Leader {
			s.stop(4)
			s.boot(4)
			s.AwaitWhole()
			s.elect(s.controller(), kadm.ElectPreferredReplica)
		}
		s.reaches(wholeISR)
		coordinator, leader := s.coordinator(), s.partition().Leader
		end := s.beginTransaction(producer, "b")
		release := s.hold(peer.Transactions, []int32{coordinator}, []int32{leader})
		markers, ended := s.sent(peer.Transactions, coordinator, topicName, nil), false
		go func() {
			end(false)
			ended = true
		}()
		s.until("the abort marker is under way", func() bool { return *markers > 0 })
		s.kill(coordinator)
		s.until("the transaction is aborted", func() bool { return ended })
		end = s.beginTransaction(producer, "c")
		release()
		time.Sleep(time.Second)
		end(true)
		s.boot(coordinator)
		s.requireKeys("a", "c")
	}},
}

// coordinator returns the broker that coordinates all transactions.
func (s *stage) coordinator() int32 {
	return s.Partition(history.Partition{Topic: internaltopic.Transactions}).Leader
}
