package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// runSeeds runs the seeds that the options name, in order, and gives report one outcome at a time.
func runSeeds(ctx context.Context, w worker, o options, report func(outcome)) (*totals, error) {
	scenarios := []string{""}
	if o.scenarios != "" {
		var err error
		if scenarios, err = w.scenarios(ctx, o.scenarios); err != nil {
			return nil, err
		}
	}
	var mu sync.Mutex
	sum := newTotals()
	done := func() bool {
		mu.Lock()
		defer mu.Unlock()
		return sum.failed >= o.failures || o.limit > 0 && time.Since(sum.began) > o.limit
	}
	runs, ctx := errgroup.WithContext(ctx)
	runs.SetLimit(o.workers)
	for i := uint64(0); i < o.seeds && !done() && ctx.Err() == nil; i++ {
		for _, scenario := range scenarios {
			runs.Go(func() error {
				if done() {
					return nil
				}
				repeat := o.repeatEvery > 0 && (i+1)%o.repeatEvery == 0
				result, err := w.runAndSave(ctx, job{scenario, o.faults, o.firstSeed + i}, o.dir, repeat)
				if err != nil {
					return err
				}
				mu.Lock()
				defer mu.Unlock()
				sum.add(result, repeat)
				report(result)
				return nil
			})
		}
	}
	interrupted := ctx.Err()
	if err := runs.Wait(); err != nil {
		return nil, err
	}
	return sum, interrupted
}

// runAndSave makes a run, and if asked a second that must be the same. It saves the history of a failure.
func (w worker) runAndSave(ctx context.Context, j job, dir string, repeat bool) (outcome, error) {
	first, err := w.run(ctx, j, dir)
	histories := map[string][]byte{"history.txt": first.history}
	if err == nil && repeat && first.Violation == "" {
		var second outcome
		if second, err = w.run(ctx, j, dir); second.Digest != first.Digest || !bytes.Equal(second.history, first.history) {
			first.Violation = fmt.Sprintf("the seed does not repeat: the digest was %s, and then %s", first.Digest, second.Digest)
			histories["second-history.txt"] = second.history
		}
	}
	if err != nil || first.Violation == "" {
		return first, err
	}
	err = os.MkdirAll(first.dir, 0o700)
	for name, history := range histories {
		err = errors.Join(err, os.WriteFile(filepath.Join(first.dir, name), history, 0o600))
	}
	return first, err
}
