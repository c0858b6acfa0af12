package load

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/internal/batch"
)

// compressedZeros is the size of the one record in a highly compressed batch.
const compressedZeros = 32 << 20

// A Misbehavior is one way in which ordinary clients misbehave. None of them ever pauses, or obeys a throttle time.
type Misbehavior struct {
	// Name says what Done counts.
	Name string
	Done atomic.Int64

	logsIn bool
	// act uses a new connection, and calls done whenever it has got what it came for. When it returns, the client
	// connects again at once.
	act func(wire *brokerConn, done func()) error
}

// Misbehaviors returns the ways to misbehave towards a prebuilt load's topic.
func (g *Generator) Misbehaviors() ([]*Misbehavior, error) {
	zeros := batch.Build([]batch.Record{{Timestamp: time.Now().UnixMilli(), Value: make([]byte, compressedZeros)}})
	gzipped, gzipErr := zeros.Recompress(batch.Gzip)
	zstandard, zstdErr := zeros.Recompress(batch.Zstd)
	var clients atomic.Int64
	return []*Misbehavior{
		{Name: "wrong passwords", act: func(wire *brokerConn, done func()) error {
			guess := fmt.Sprint(clients.Add(1))
			if err := wire.logIn(plain.Auth{User: "user-" + guess, Pass: guess}); !errors.Is(err, kerr.SaslAuthenticationFailed) {
				return errors.Join(errors.New("a wrong password was not refused"), err)
			}
			done()
			return nil
		}},
		{Name: "reconnects", act: func(wire *brokerConn, done func()) error {
			defer done()
			return wire.callUntagged(new(kmsg.ApiVersionsRequest), new(kmsg.ApiVersionsResponse))
		}},
		{Name: "idle connections", act: func(wire *brokerConn, done func()) error {
			done()
			_, _ = wire.reader.ReadByte() // It fails when the broker has had enough.
			return nil
		}},
		{Name: "metadata requests", logsIn: true, act: func(wire *brokerConn, done func()) error {
			return wire.repeat(&kmsg.MetadataRequest{Version: 12}, done)
		}},
		{Name: "highly compressed batches", logsIn: true, act: func(wire *brokerConn, done func()) error {
			records := [...][]byte{gzipped, zstandard}[clients.Add(1)%2]
			return wire.repeat(&kmsg.ProduceRequest{Version: produceVersion, Acks: 1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{
				{Topic: g.topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}}},
			}}, done)
		}},
	}, errors.Join(gzipErr, zstdErr)
}

// repeat sends a request again as soon as it has been answered, whatever the answer is.
func (w *brokerConn) repeat(request kmsg.Request, answered func()) error {
	for response := request.ResponseKind(); ; answered() {
		if err := w.send(request); err != nil {
			return err
		}
		if err := w.receive(response); err != nil {
			return err
		}
	}
}

// Misbehave has that many clients of the leader of the first partition take up the misbehaviors in turn, while during
// runs. They start one by one over the time of the ramp, so that they do not act in waves that a measurement
// could fall between.
func (g *Generator) Misbehave(ctx context.Context, misbehaviors []*Misbehavior, clients int, ramp time.Duration, during func() error) error {
	ctx, stop := context.WithCancel(ctx)
	var running errgroup.Group
	for i := range clients {
		running.Go(func() error {
			select {
			case <-time.After(ramp * time.Duration(i) / time.Duration(clients)):
			case <-ctx.Done():
			}
			for ctx.Err() == nil {
				if err := g.misbehaveOnce(ctx, misbehaviors[i%len(misbehaviors)]); err != nil && ctx.Err() == nil {
					return fmt.Errorf("%s: %w", misbehaviors[i%len(misbehaviors)].Name, err)
				}
			}
			return nil
		})
	}
	err := during()
	stop()
	return errors.Join(err, running.Wait())
}

func (g *Generator) misbehaveOnce(ctx context.Context, misbehavior *Misbehavior) error {
	spec := g.spec
	if !misbehavior.logsIn {
		spec.Login = nil
	}
	wire, err := spec.dial(ctx, g.layout.leaders[0])
	if err != nil {
		return err
	}
	defer wire.close()
	return wire.during(ctx, func() error { return misbehavior.act(wire, func() { misbehavior.Done.Add(1) }) })
}
