package progress

import (
	"io"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/testutil/slowlink"
)

func TestLargeMessagesCrossASlowLinkAndSilenceStillTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := slowlink.Pipe(200_000, 2<<20)
		conn, message := NewConn(near, time.Second), make([]byte, 4<<20)
		defer time.Sleep(time.Second) // The link's goroutines end.
		defer func() { _ = conn.Close() }()
		go func() {
			received := make([]byte, len(message))
			_, _ = io.ReadFull(far, received)
			_, _ = far.Write(received)
		}()
		require.NoError(t, conn.SetDeadline(time.Now().Add(time.Second)))
		_, err := conn.Write(message)
		require.NoError(t, err)
		_, err = io.ReadFull(conn, message)
		require.NoError(t, err)

		for _, allowed := range []time.Duration{0, time.Minute} {
			began := time.Now()
			require.NoError(t, conn.SetDeadline(began.Add(allowed)))
			_, err = conn.Read(message)
			require.ErrorIs(t, err, os.ErrDeadlineExceeded)
			require.Equal(t, max(allowed, time.Second), time.Since(began))
		}
	})
}
