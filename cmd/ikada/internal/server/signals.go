package server

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// untilSignal ends at the first SIGINT, SIGTERM or SIGHUP. After release, another SIGINT or SIGTERM
// ends the process at once. Another SIGHUP does not, since a closing terminal often sends two.
func untilSignal(parent context.Context) (ctx context.Context, release context.CancelFunc) {
	// A write to a log that has lost its reader then fails, and the broker keeps serving.
	signal.Ignore(syscall.SIGPIPE)
	stops := []os.Signal{syscall.SIGINT, syscall.SIGTERM}
	// Under nohup the process starts with SIGHUP ignored, and asking for the signal would undo that.
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
		stops = append(stops, syscall.SIGHUP)
	}
	return signal.NotifyContext(parent, stops...)
}
