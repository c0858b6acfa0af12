package workload

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/internal/history"
)

const (
	transactionInterval = 100 * time.Millisecond
	transactionTimeout  = 8 * time.Second
)

var (
	errAbandoned = errors.New("left a transaction open on purpose")
	errSlowEnd   = errors.New("ending a transaction took long enough for a retry")
)

// An endTransaction function ends a transaction, and reports whether it committed.
type endTransaction func(context.Context, kgo.TransactionEndTry) (bool, error)

// transactor returns the role of a producer that writes to several partitions in each transaction.
func transactor(more ...kgo.Opt) func(context.Context, *actor) error {
	return func(ctx context.Context, a *actor) error {
		client, err := kgo.NewClient(append(a.transactionalOptions(), more...)...)
		if err != nil {
			return err
		}
		defer client.Close()
		end := func(ctx context.Context, commit kgo.TransactionEndTry) (bool, error) {
			return bool(commit), client.EndTransaction(ctx, commit)
		}
		for a.pace(ctx, transactionInterval) {
			sends := []history.Event{a.draft(compacted)}
			for range 2 + rand.IntN(3) {
				sends = append(sends, a.draft(ledger))
			}
			if err := a.transact(client, client.BeginTransaction, sends, end); err != nil {
				return err
			}
		}
		return nil
	}
}

// transformer is the role of a consume-transform-produce loop. It writes one record for each that it reads
// from the ledger topic, and commits its offsets in the same transaction.
func transformer(ctx context.Context, a *actor) error {
	session, err := kgo.NewGroupTransactSession(append(a.transactionalOptions(), transformGroup.options()...)...)
	if err != nil {
		return err
	}
	defer session.Close()
	for a.pace(ctx, transactionInterval) {
		a.record(history.Event{Kind: history.Seek}) // an abort or a rebalance rewinds it
		records := a.poll(ctx, session.Client(), history.Event{Group: transformGroup.name})
		if len(records) == 0 {
			continue
		}
		var sends []history.Event
		for _, r := range records {
			send := a.draft(derived)
			send.Input, send.Group = ValueOf(r), transformGroup.name
			sends = append(sends, send)
		}
		if err := a.transact(session.Client(), session.Begin, sends, session.End); err != nil {
			return err
		}
	}
	return nil
}

func (a *actor) transactionalOptions() []kgo.Opt {
	return a.options(kgo.TransactionalID(a.name), kgo.TransactionTimeout(transactionTimeout), kgo.ProducerLinger(0))
}

// transact runs one transaction. After an error the client must be replaced, which fences it.
func (a *actor) transact(client *kgo.Client, begin func() error, sends []history.Event, end endTransaction) error {
	ctx, cancel := operation()
	defer cancel()
	if err := begin(); err != nil {
		return err
	}
	txn, results := a.next(), make(chan error, len(sends))
	for _, send := range sends {
		send.Txn = txn
		a.send(ctx, client, send, func(err error) { results <- err })
	}
	for range sends {
		select {
		case err := <-results:
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if rand.IntN(100) == 0 {
		return errAbandoned
	}
	commit := rand.IntN(5) > 0
	if commit {
		a.record(history.Event{Kind: history.Committing, Txn: txn})
	}
	began := time.Now()
	switch committed, err := end(ctx, kgo.TransactionEndTry(commit)); {
	case err != nil:
		return err
	case committed:
		a.succeed(history.Event{Kind: history.Committed, Txn: txn})
	default:
		a.record(history.Event{Kind: history.Aborted, Txn: txn})
	}
	// In the original protocol, a delayed copy of the request could end the next transaction.
	if time.Since(began) >= requestTimeout && a.name == originalTransactor {
		return errSlowEnd
	}
	return nil
}
