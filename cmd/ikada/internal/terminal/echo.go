package terminal

import (
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// hideTyping stops a terminal from showing what is typed, until show is called. A signal that ends the process in between
// restores the terminal first, since not every shell does.
func hideTyping(descriptor int) (show func(), err error) {
	before, err := unix.IoctlGetTermios(descriptor, getTermios)
	if err != nil {
		return nil, err
	}
	signals, restored := make(chan os.Signal, 1), make(chan struct{})
	for _, ending := range []os.Signal{syscall.SIGINT, syscall.SIGTERM} {
		if !signal.Ignored(ending) {
			signal.Notify(signals, ending)
		}
	}
	hidden := *before
	hidden.Lflag = hidden.Lflag&^unix.ECHO | unix.ICANON | unix.ISIG
	hidden.Iflag |= unix.ICRNL
	if err := unix.IoctlSetTermios(descriptor, setTermios, &hidden); err != nil {
		signal.Stop(signals)
		return nil, err
	}
	finished := make(chan struct{})
	go func() {
		defer close(restored)
		select {
		case received := <-signals:
			defer func() { _ = unix.Kill(os.Getpid(), received.(syscall.Signal)) }()
		case <-finished:
		}
		_ = unix.IoctlSetTermios(descriptor, setTermios, before) // It fails only if the terminal is gone.
		signal.Stop(signals)
	}()
	return func() {
		close(finished)
		<-restored
	}, nil
}
