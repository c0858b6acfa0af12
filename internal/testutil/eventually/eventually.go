// Package eventually waits in a test until a condition holds.
//
// The condition runs on the test's own goroutine, so it may use require. It also works under
// testing/synctest, where the waiting takes no real time.
package eventually

import (
	"context"
	"errors"
	"testing"
	"time"
)

const (
	// timeout ends a wait that will never succeed. It asserts nothing about speed.
	timeout = time.Minute
	// attemptTimeout ends one attempt, such as a request to a frozen broker, so that another can follow.
	attemptTimeout = timeout / 4
	// The pause between attempts grows, so that a short wait ends promptly and a long one uses little CPU.
	firstPause, longestPause = 2 * time.Millisecond, 100 * time.Millisecond
)

// NoError repeats check until it returns nil. After a minute the test fails with the last error.
func NoError(t testing.TB, check func(context.Context) error) {
	t.Helper()
	for began := time.Now(); ; {
		ctx, cancel := context.WithTimeout(t.Context(), attemptTimeout)
		err := check(ctx)
		cancel()
		if err == nil {
			return
		}
		waited := time.Since(began)
		if waited > timeout {
			t.Fatalf("gave up after %v: %v", timeout, err)
		}
		time.Sleep(min(firstPause+waited/10, longestPause))
	}
}

// True repeats holds until it returns true. what completes the sentence "waiting until ...".
func True(t testing.TB, what string, holds func() bool) {
	t.Helper()
	NoError(t, func(context.Context) error {
		if holds() {
			return nil
		}
		return errors.New("waiting until " + what)
	})
}
