package logdirs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/version"
)

// movesPerRequest keeps a request short, since the broker syncs a new directory for each move.
const movesPerRequest = 500

// Move sends a replica to one of its broker's directories. Its field names are promises to scripts.
type Move struct {
	Broker int32 `json:"broker"`
	operations.Partition
	// From is empty if the broker has no such replica yet. If it equals To, the Move only cancels another.
	From  string       `json:"from"`
	To    string       `json:"to"`
	Bytes output.Bytes `json:"bytes"`
}

// MoveFields lists the JSON fields of Move.
const MoveFields = "broker, topic, partition, from, to, bytes"

func (m Move) String() string {
	return fmt.Sprintf("%s to %s on broker %d", m.Partition, m.To, m.Broker)
}

// Table lists moves.
func Table(moves []Move) *output.Table {
	table := output.NewTable("BROKER", "TOPIC", "PARTITION", "FROM", "TO", "SIZE")
	for _, m := range moves {
		table.Add(m.Broker, m.Topic, m.Index, m.From, m.To, m.Bytes)
	}
	return table
}

func printMoves(printer output.Printer, moves []Move) error {
	return printer.Print(map[string][]Move{"moves": append([]Move{}, moves...)}, Table(moves))
}

func (d *Dirs) moveTo(p operations.Partition, path string) Move {
	return Move{d.broker, p, d.current[p].Dir, path, output.Bytes(d.current[p].Size)}
}

// Plan returns the move that puts a partition's replica into the directory that a user has named, or
// none if the replica is there, or is sure to be created there.
func (d *Dirs) Plan(p operations.Partition, typed string) ([]Move, error) {
	dir, err := d.find(typed)
	move := d.moveTo(p, dir.Dir)
	switch {
	case err != nil:
		return nil, err
	case len(d.byPath) == 1 || move.From == move.To && d.destination(p) == move.To:
		return nil, nil
	case dir.IsCordoned && move.From != move.To && d.destination(p) != move.To:
		return nil, fmt.Errorf("the directory %s of broker %d is cordoned; 'ikada broker dirs empty %[2]d %[1]s --cancel' lifts that", dir.Dir, d.broker)
	}
	return []Move{move}, nil
}

// InProgress returns the move that a partition's replica is making, if any.
func (d *Dirs) InProgress(p operations.Partition) (Move, bool) {
	future, moving := d.futures[p]
	return d.moveTo(p, future.Dir), moving
}

// Cancel cancels moves that are in progress.
func Cancel(ctx context.Context, c *client.Client, moves []Move) error {
	back := slices.Clone(moves)
	for i := range back {
		back[i].To = back[i].From
	}
	return Start(ctx, c, back)
}

// Start asks the brokers for the moves. It goes on after one that is refused. Each request has the whole
// timeout, whatever is left of that of ctx.
func Start(ctx context.Context, c *client.Client, moves []Move) error {
	if len(moves) == 0 {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	if err := requireLevel(ctx, c); err != nil {
		return err
	}
	var errs []error
	for _, ofBroker := range byBroker(moves) {
		for some := range slices.Chunk(ofBroker, movesPerRequest) {
			refusals, err := startOnBroker(ctx, c, some)
			if err != nil {
				return fmt.Errorf("cannot start the moves on broker %d: %w", some[0].Broker, err)
			}
			errs = append(errs, refusals...)
		}
	}
	return output.FirstErrors(errs)
}

// requireLevel gives the advice for which the broker's own refusal has no room.
func requireLevel(ctx context.Context, c *client.Client) error {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	status, err := c.Ikada.QuickStatus(ctx)
	if err == nil && status.Level < version.LevelLogDirs {
		err = errors.New(version.Refusal("moves between log directories", version.LevelLogDirs, status.Level))
	}
	return err
}

// byBroker groups moves, in order of broker.
func byBroker(moves []Move) (groups [][]Move) {
	grouped := map[int32][]Move{}
	for _, m := range moves {
		grouped[m.Broker] = append(grouped[m.Broker], m)
	}
	for _, broker := range slices.Sorted(maps.Keys(grouped)) {
		groups = append(groups, grouped[broker])
	}
	return groups
}

func startOnBroker(ctx context.Context, c *client.Client, moves []Move) (refusals []error, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	var request kadm.AlterReplicaLogDirsReq
	for _, m := range moves {
		request.Add(m.To, kadm.TopicsSet{m.Topic: {m.Index: {}}})
	}
	responses, err := c.Admin.AlterBrokerReplicaLogDirs(ctx, moves[0].Broker, request)
	for _, m := range moves {
		switch refusal := responses[m.Topic][m.Index].Err; {
		case refusal == nil:
		case errors.Is(refusal, kerr.ReplicaNotAvailable), errors.Is(refusal, kerr.UnknownTopicOrPartition):
			// The replica is not there yet, and the broker remembers the directory, or it has just been deleted.
		case errors.Is(refusal, kerr.ClusterAuthorizationFailed):
			return nil, refusal
		case errors.Is(refusal, kerr.KafkaStorageError):
			refusals = append(refusals, fmt.Errorf("cannot move %s: that disk has no room for it, or a disk has failed; the broker's log says which", m))
		default:
			refusals = append(refusals, fmt.Errorf("cannot move %s: %w", m, refusal))
		}
	}
	return refusals, err
}
