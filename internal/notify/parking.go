package notify

import "context"

// A Parker learns when a request only waits for an event, as a long poll does. Such a request holds no
// lock and is in no call to a disk, so it is not stuck however long it takes.
type Parker interface {
	// Park begins the wait. The channel has a token when the request should look again at whatever may
	// have changed without waking it.
	Park() (recheck <-chan struct{})
	// Unpark ends the wait. It is safe to repeat.
	Unpark()
}

type parkerKey struct{}

// WithParker returns a context for the requests that parker watches.
func WithParker(ctx context.Context, parker Parker) context.Context {
	return context.WithValue(ctx, parkerKey{}, parker)
}

// ParkerOf returns the Parker of a request. If it has none, the result does nothing.
func ParkerOf(ctx context.Context) Parker {
	if parker, found := ctx.Value(parkerKey{}).(Parker); found {
		return parker
	}
	return noParker{}
}

type noParker struct{}

func (noParker) Park() <-chan struct{} { return nil }
func (noParker) Unpark()               {}
