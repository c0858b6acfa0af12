package logdirs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/notify"
)

// Follow waits for moves that have been started, however long they take, as long as the brokers answer.
func Follow(cmd *cobra.Command, c *client.Client, moves []Move) error {
	ctx, release := client.UntilSignal(cmd.Context())
	defer release()
	progress := output.NewProgress[Move](cmd.ErrOrStderr(), output.IsTerminal(cmd.ErrOrStderr()))
	defer progress.Close()
	answered := time.Now()
	for pause := (notify.Backoff{Limit: client.LongestPause}); len(moves) > 0; {
		if !pause.Wait(ctx, nil) {
			return errors.New("interrupted; the moves continue, and 'ikada broker dirs list' shows them")
		}
		pending, ended, err := poll(ctx, c, moves)
		if err != nil {
			if ctx.Err() == nil && time.Since(answered) > c.Timeout {
				return fmt.Errorf("cannot follow the moves, which continue once the broker is back: %w", err)
			}
			continue
		}
		if answered = time.Now(); len(pending) == 0 && len(ended) > 0 {
			return errors.Join(output.FirstErrors(ended), errors.New("a move ends early if it is cancelled, or if a disk fills up or fails; the broker's log says which"))
		} else if len(pending) == 0 {
			break
		}
		progress.Show(pending)
	}
	progress.Finish()
	return nil
}

// poll returns the moves that are in progress, and an error for each that has ended without success.
func poll(ctx context.Context, c *client.Client, moves []Move) (pending map[Move]output.Copy, ended []error, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	pending = map[Move]output.Copy{}
	for _, ofBroker := range byBroker(moves) {
		dirs, err := Read(ctx, c, ofBroker[0].Broker)
		if err != nil {
			return nil, nil, err
		}
		for _, m := range ofBroker {
			replica, exists := dirs.current[m.Partition]
			switch future := dirs.futures[m.Partition]; {
			case future.Dir == m.To:
				pending[m] = output.Copy{Bytes: replica.Size, Copied: future.Size}
			case exists && replica.Dir != m.To:
				ended = append(ended, fmt.Errorf("the move of %s has ended with the replica in %s", m, replica.Dir))
			case !exists && (dirs.byPath[m.From].Err != nil || dirs.byPath[m.To].Err != nil): // Otherwise it has been deleted.
				ended = append(ended, fmt.Errorf("the move of %s has ended with the replica offline", m))
			}
		}
	}
	return pending, ended, nil
}
