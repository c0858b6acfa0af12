package fdbudget

import (
	"context"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

func TestAShortageFirstClosesTheIdleFilesOfEveryBroker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b Budget
		short, _ := b.Join(plainBroker(1024))
		other, _ := b.Join(plainBroker(1024))
		var outcome error = syscall.EMFILE
		other.OnShortage(func() { outcome = nil })
		began := time.Now()
		require.NoError(t, short.retry(func() error { return outcome }))
		require.Zero(t, time.Since(began))
	})
}

func TestAShortageIsWaitedOutUntilTheBrokerStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core, logged := observer.New(zap.WarnLevel)
		options := plainBroker(1024)
		options.Logger = zap.New(core)
		a, _ := new(Budget).Join(options)
		require.Equal(t, syscall.EIO, a.retry(func() error { return syscall.EIO }))

		began := time.Now()
		time.AfterFunc(time.Minute, func() { a.StopWaitingIn(5 * time.Second) })
		require.Equal(t, syscall.ENFILE, a.retry(func() error { return syscall.ENFILE }))
		require.InDelta(t, 65, time.Since(began).Seconds(), 0.2)
		require.Equal(t, 7, logged.Len())
	})
}

func TestAContextEndsTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := waitOut(ctx, Alone(1024), func() (int, error) { return 0, syscall.EMFILE })
		require.Equal(t, syscall.EMFILE, err)
	})
}
