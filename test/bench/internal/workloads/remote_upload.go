package workloads

import (
	"context"
	"errors"
	"log"
	"runtime"
	"slices"
	"time"

	"github.com/ikada-io/ikada/test/bench/internal/load"
	"github.com/ikada-io/ikada/test/bench/internal/report"
	"github.com/ikada-io/ikada/test/internal/harness"
)

const (
	uploadCostFigure = "throughput lost beyond the store's CPU"
	// uploadRounds is even, so that each kind of turn goes first equally often.
	uploadRounds = 2
)

var remoteUpload = func() Workload {
	w := s3Workload("remote-upload", "the producers of batch-16k take turns on a topic that is backed up to S3 and on one that is not", 3, measureUploads)
	w.Targets = map[string]string{uploadCostFigure: "≤ 15"}
	return w
}()

// uploadTurns adds up the turns of one kind.
type uploadTurns struct {
	settings topicSettings
	bytes    int64
	// producing ends with the last acknowledgement, and elapsed once the store has all that it is to have.
	producing, elapsed, brokers, store time.Duration
}

func (u *uploadTurns) rateOver(d time.Duration) float64 { return float64(u.bytes) / 1e6 / d.Seconds() }

func (u *uploadTurns) perGigabyte(cpu time.Duration) float64 {
	return cpu.Seconds() / (float64(u.bytes) / 1e9)
}

// netRate leaves out the time for which the store had the machine's cores, since it usually runs elsewhere.
func (u *uploadTurns) netRate() float64 {
	return u.rateOver(u.elapsed - u.store/time.Duration(runtime.NumCPU()))
}

func measureUploads(ctx context.Context, t *remoteTrial, server *harness.S3Server) error {
	if err := t.startWith(ctx, server.Settings("bench")); err != nil {
		return err
	}
	if err := t.takeUploadTurn(ctx, server, &uploadTurns{}); err != nil { // This one only warms the processes.
		return err
	}
	with, without := &uploadTurns{}, &uploadTurns{settings: notBackedUp}
	order := []*uploadTurns{with, without} // The last turn, whose profiles are kept, has uploads.
	for range uploadRounds {
		for _, turns := range order {
			if err := t.takeUploadTurn(ctx, server, turns); err != nil {
				return err
			}
		}
		slices.Reverse(order)
	}
	t.record(uploadCostFigure, report.Unit{Symbol: percent.Symbol, Better: report.Lower}, 100*(1-with.netRate()/without.netRate()))
	t.record("throughput without uploads", megabytesPerSecond, without.rateOver(without.producing))
	t.record("throughput with uploads", megabytesPerSecond, with.rateOver(with.producing))
	t.record("throughput into the store", megabytesPerSecond, with.rateOver(with.elapsed))
	t.record("broker CPU without uploads", secondsPerGigabyte, without.perGigabyte(without.brokers))
	t.record("broker CPU with uploads", secondsPerGigabyte, with.perGigabyte(with.brokers))
	t.record("store CPU", describing(secondsPerGigabyte), with.perGigabyte(with.store))
	return t.recordPeak()
}

func (t *remoteTrial) takeUploadTurn(ctx context.Context, server *harness.S3Server, turns *uploadTurns) error {
	spec, limit := smallBatchSpec, load.Limit{Duration: trialTimeout, Bytes: t.TrialMB * 1e6}
	spec.Consumers = 0
	_, generator, err := t.openLoad(ctx, spec, turns.settings)
	if err != nil {
		return err
	}
	defer generator.Close()
	if err := t.prepareMemory(limit.Bytes * 4 / 3); err != nil { // The store has a fourth copy.
		return err
	}
	before, beforeErr := server.Usage()
	var written load.Result
	awaitProfiles, start := t.startProfiles(ctx), time.Now()
	spent, err := t.meter(func() (err error) {
		if written, err = generator.Write(ctx, limit); err != nil {
			return err
		}
		return t.backUp(ctx)
	})
	elapsed := time.Since(start)
	after, afterErr := server.Usage()
	if err := errors.Join(err, beforeErr, afterErr, awaitProfiles()); err != nil {
		return err
	}
	log.Printf("produced for %v, done after %v, with %v of CPU in the brokers and %v in the store", written.Elapsed, elapsed, spent.brokers, after.CPU-before.CPU)
	turns.bytes, turns.producing, turns.elapsed = turns.bytes+written.Bytes, turns.producing+written.Elapsed, turns.elapsed+elapsed
	turns.brokers, turns.store = turns.brokers+spent.brokers, turns.store+after.CPU-before.CPU
	return t.deleteTopics(ctx)
}
