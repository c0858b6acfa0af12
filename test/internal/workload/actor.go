package workload

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/internal/history"
)

// An actor is one named client in the history. After an error it continues with a new franz-go client.
type actor struct {
	name              string
	load              *Load
	serial, successes atomic.Int64
}

func (a *actor) options(more ...kgo.Opt) []kgo.Opt {
	if a.load.ClientOptions != nil {
		more = slices.Concat(more, a.load.ClientOptions(a.name))
	}
	return ClientOptions(a.load.Seeds, append([]kgo.Opt{
		kgo.ClientID(a.name),
		kgo.ProducerOnDataLossDetected(func(topic string, index int32) {
			a.recordLoss(history.Partition{Topic: topic, Index: index}, errors.New("it has forgotten the producer's sequence"))
		}),
	}, more...)...)
}

func (a *actor) record(e history.Event) {
	e.Client = a.name
	a.load.History.Add(e)
}

func (a *actor) succeed(e history.Event) {
	a.record(e)
	a.successes.Add(1)
}

func (a *actor) fail(err error) { a.record(history.Event{Kind: history.Error, Detail: err.Error()}) }

// lossOrCorruption names the problems that clients record.
const lossOrCorruption = "a client saw loss or corruption"

// recordProblem records an error that no fault should cause.
func (a *actor) recordProblem(err error) {
	a.record(history.Event{Kind: history.Problem, Name: lossOrCorruption, Detail: a.name + ": " + err.Error()})
}

// recordLoss records an error that shows that a partition has lost records.
func (a *actor) recordLoss(p history.Partition, err error) {
	a.record(history.Event{Kind: history.Problem, Name: lossOrCorruption, Partition: p, Detail: fmt.Sprintf("%s: %s: %v", a.name, p, err)})
}

// next returns a name that is unique in the run.
func (a *actor) next() string {
	return fmt.Sprintf("%s/%d", a.name, a.serial.Add(1))
}

// newMemberID returns an ID for joining a group, in the form that Kafka's clients choose.
func (a *actor) newMemberID() string {
	sum := sha256.Sum256([]byte(a.next()))
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}

// stretched returns an interval between operations at this load's pace.
func (a *actor) stretched(interval time.Duration) time.Duration {
	return time.Duration(float64(interval) * a.load.Stretch)
}

// pace waits between two operations, and returns false if ctx has ended.
func (a *actor) pace(ctx context.Context, interval time.Duration) bool {
	return pause(ctx, a.stretched(interval))
}

// operation returns the context for one operation. Stop does not cancel it, so that the outcome is recorded.
func operation() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), operationTimeout)
}

// pause sleeps for d, and returns false if ctx has ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

func interrupted(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}
