package reassign

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/logdirs"
	"github.com/ikada-io/ikada/internal/operations"
)

// eachNamedDir calls visit for every entry of the file's log_dirs that is not "any", with the
// directories of that replica's broker. It asks each broker once.
func eachNamedDir(ctx context.Context, c *client.Client, assignments []assignment, visit func(*logdirs.Dirs, operations.Partition, string) error) (err error) {
	byBroker := map[int32]*logdirs.Dirs{}
	for _, a := range assignments {
		for i, dir := range a.logDirs {
			broker := a.replicas[i]
			if strings.EqualFold(dir, anyLogDir) {
				continue
			}
			if byBroker[broker] == nil {
				if byBroker[broker], err = logdirs.Read(ctx, c, broker); err != nil {
					return err
				}
			}
			if err := visit(byBroker[broker], a.Partition, dir); err != nil {
				return err
			}
		}
	}
	return nil
}

// dirMovesFor returns the moves that put the replicas into the directories that the file names.
func dirMovesFor(ctx context.Context, c *client.Client, assignments []assignment) (moves []logdirs.Move, err error) {
	err = eachNamedDir(ctx, c, assignments, func(dirs *logdirs.Dirs, p operations.Partition, dir string) error {
		planned, err := dirs.Plan(p, dir)
		if err != nil {
			return fmt.Errorf("cannot move %s: %w", p, err)
		}
		moves = append(moves, planned...)
		return nil
	})
	return moves, err
}

// awaitDirs waits for the moves, once the reassignments are complete. It asks again for those of the
// replicas that did not exist, since a broker that restarts forgets where to create one.
func (r *Runner) awaitDirs(ctx context.Context, c *client.Client, moves []logdirs.Move) error {
	created := slices.DeleteFunc(slices.Clone(moves), func(m logdirs.Move) bool { return m.From != "" })
	if err := logdirs.Start(ctx, c, created); err != nil {
		return err
	}
	return logdirs.Follow(r.cmd, c, moves)
}

// cancelDirMoves cancels the moves to the directories that the file names.
func cancelDirMoves(ctx context.Context, c *client.Client, assignments []assignment) (cancelled []logdirs.Move, err error) {
	err = eachNamedDir(ctx, c, assignments, func(dirs *logdirs.Dirs, p operations.Partition, dir string) error {
		if move, moving := dirs.InProgress(p); moving && move.To == path.Clean(dir) {
			cancelled = append(cancelled, move)
		}
		return nil
	})
	if err == nil {
		err = logdirs.Cancel(ctx, c, cancelled)
	}
	if err != nil {
		return nil, err
	}
	return cancelled, nil
}
