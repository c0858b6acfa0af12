package share

import (
	"context"
	"time"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/replication"
)

// logWatch wakes a waiting fetch when one of its logs changes. The zero value watches nothing, and costs
// nothing for a fetch that does not have to wait.
type logWatch struct {
	watch   *replication.Watch[struct{}]
	cursors map[*replication.Partition]*replication.Cursor[struct{}]
}

// add watches the partitions' logs, and reports whether any of them is new.
func (w *logWatch) add(partitions []*sharePartition) (added bool) {
	if w.watch == nil {
		w.watch, w.cursors = replication.NewWatch[struct{}](), map[*replication.Partition]*replication.Cursor[struct{}]{}
	}
	for _, p := range partitions {
		if log := p.leader.Partition(); w.cursors[log] == nil {
			w.cursors[log], added = w.watch.Add(log, struct{}{}), true
		}
	}
	return added
}

// wait returns when a log has changed, other is ready, or the deadline has passed. It must follow add.
func (w *logWatch) wait(ctx context.Context, other <-chan struct{}, deadline time.Time) {
	parker := notify.ParkerOf(ctx)
	defer parker.Unpark()
	select {
	case <-parker.Park():
	case <-w.watch.Ready():
	case <-other:
	case <-time.After(time.Until(deadline)):
	case <-ctx.Done():
	}
	w.watch.Take()
}

func (w *logWatch) close() {
	for _, cursor := range w.cursors {
		cursor.Close()
	}
}
