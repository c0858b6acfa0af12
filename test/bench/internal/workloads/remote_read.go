package workloads

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/ikada-io/ikada/test/bench/internal/load"
	"github.com/ikada-io/ikada/test/internal/harness"
)

const (
	coldReadFigure = "consumer ÷ plain download"
	readRounds     = 3
)

// remoteRead returns a workload in which a consumer and a plain download take turns to read a partition's objects.
func remoteRead(delay time.Duration) Workload {
	name, about := "remote-read", "one consumer reads a tiered partition from S3, beside a plain download of its objects"
	if delay > 0 {
		name, about = fmt.Sprintf("%s-%v", name, delay), fmt.Sprintf("%s with %v added to each request to the store", name, delay)
	}
	w := s3Workload(name, about, 1, func(ctx context.Context, t *remoteTrial, server *harness.S3Server) error {
		proxy := &delayingProxy{target: server.Addr}
		address := server.Addr
		if delay > 0 {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				return err
			}
			defer listener.Close()
			go proxy.serve(listener)
			address = listener.Addr().String()
		}
		return t.measureColdReads(ctx, server, address, func() { proxy.delay.Store(int64(delay)) })
	})
	w.Targets = map[string]string{coldReadFigure: "≥ 70"}
	return w
}

// measureColdReads reaches the server at address, and calls onFilled before the first read.
func (t *remoteTrial) measureColdReads(ctx context.Context, server *harness.S3Server, address string, onFilled func()) error {
	settings := server.Settings("bench")
	settings["cluster.remote.endpoint"] = "http://" + address
	if err := t.startWith(ctx, settings); err != nil {
		return err
	}
	generator, err := t.fillTieredPartition(ctx)
	if err != nil {
		return err
	}
	defer generator.Close()
	onFilled()
	var consumed, downloaded load.Result
	var brokers time.Duration
	for round := range readRounds + 1 {
		download, err := downloadSegments(ctx, address)
		if err != nil {
			return err
		}
		if round == 0 { // The store's files are now in the same state for every turn.
			continue
		}
		// A new process has nothing in its cache, and no connection to the store.
		if err := t.Cluster.Broker(1).Restart(ctx); err != nil {
			return err
		}
		generator.Rewind()
		var read load.Result
		awaitProfiles := t.startProfiles(ctx)
		spent, err := t.meter(func() (err error) {
			read, err = generator.Read(ctx)
			return err
		})
		if err := errors.Join(err, awaitProfiles()); err != nil {
			return err
		}
		log.Printf("downloaded %.0f MB/s, consumed %.0f MB/s with %v of CPU in the broker and %v in the consumer",
			megabytesPerSecondOf(download), megabytesPerSecondOf(read), spent.brokers, spent.generator)
		// Both are credited with the records' bytes, without the framing of their batches.
		consumed.Bytes, consumed.Elapsed, brokers = consumed.Bytes+read.Bytes, consumed.Elapsed+read.Elapsed, brokers+spent.brokers
		downloaded.Bytes, downloaded.Elapsed = consumed.Bytes, downloaded.Elapsed+download.Elapsed
	}
	t.record(coldReadFigure, percent, 100*megabytesPerSecondOf(consumed)/megabytesPerSecondOf(downloaded))
	t.record("consumer", megabytesPerSecond, megabytesPerSecondOf(consumed))
	t.record("plain download", describing(megabytesPerSecond), megabytesPerSecondOf(downloaded))
	t.record("broker CPU", secondsPerGigabyte, brokers.Seconds()/(float64(consumed.Bytes)/1e9))
	return t.recordPeak()
}

// fillTieredPartition leaves only one batch on the broker.
func (t *remoteTrial) fillTieredPartition(ctx context.Context) (*load.Generator, error) {
	spec := smallBatchSpec
	spec.Partitions, spec.Producers, spec.Consumers = 1, 1, 1
	topic, generator, err := t.openLoad(ctx, spec, notBackedUp)
	if err != nil {
		return nil, err
	}
	if _, err = generator.Write(ctx, load.Limit{Duration: trialTimeout, Bytes: t.TrialMB * 1e6}); err == nil {
		err = t.offloadAll(ctx, topic, generator, spec.Partitions, topicSettings{"segment.ms": "1"})
	}
	if err != nil {
		generator.Close()
	}
	return generator, err
}

// offloadAll tiers a topic, with settings under which one more batch begins a new segment, and writes that batch.
func (t *remoteTrial) offloadAll(ctx context.Context, topic string, generator *load.Generator, partitions int, rolling topicSettings) error {
	if err := errors.Join(t.alter(ctx, topic, rolling), t.tier(ctx, topic), t.backUp(ctx), generator.WriteToEach(ctx)); err != nil {
		return err
	}
	return t.awaitOffloaded(ctx, topic, partitions)
}

// downloadSegments gets each segment in the bucket with one request, one after another, and throws its bytes away.
func downloadSegments(ctx context.Context, address string) (sum load.Result, err error) {
	transport := &http.Transport{}
	defer transport.CloseIdleConnections()
	client, err := harness.S3Client(address, transport)
	if err != nil {
		return sum, err
	}
	buffer := make([]byte, 1<<20)
	for object := range client.ListObjectsIter(ctx, harness.S3Bucket, minio.ListObjectsOptions{Recursive: true}) {
		if object.Err != nil {
			return sum, object.Err
		}
		if !strings.HasSuffix(object.Key, ".log") {
			continue
		}
		start := time.Now()
		body, _, _, err := minio.Core{Client: client}.GetObject(ctx, harness.S3Bucket, object.Key, minio.GetObjectOptions{})
		if err != nil {
			return sum, err
		}
		n, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, body, buffer) // Discard's own buffer is small.
		if err := errors.Join(err, body.Close()); err != nil {
			return sum, err
		}
		sum.Bytes, sum.Elapsed = sum.Bytes+n, sum.Elapsed+time.Since(start)
	}
	return sum, ctx.Err()
}
