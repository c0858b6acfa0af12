package httpapi

import (
	"cmp"
	"context"
	"mime"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/broker/internal/tunnel"
	"github.com/ikada-io/ikada/internal/operations"
)

// These are how long a request may take, with its wait for a slot, unless its route says otherwise.
const (
	readTimeout   = 10 * time.Second
	changeTimeout = 20 * time.Second
	// sendTimeout is the further time in which the client must read the response.
	sendTimeout = 20 * time.Second
)

// route describes one operation of the API.
type route struct {
	method, path string
	// id is the operationId, which generated clients use as a function's name.
	id string
	// tag is the subject under which the description lists the route.
	tag                  string
	summary, description string
	// preview marks a route that changes nothing, though its method is not GET.
	preview bool
	// status is that of a success. Zero is 200.
	status int
	// timeout replaces readTimeout or changeTimeout.
	timeout time.Duration
	// long marks a change that may take minutes. It has slots of its own, and goes on if its client goes away.
	long bool
	// maxBody replaces defaultMaxBody.
	maxBody int64
}

func (r route) changes() bool { return r.method != http.MethodGet && !r.preview }

// action names the route in the audit trail.
func (r route) action() string { return r.method + " " + Prefix + r.path }

// operation describes the route to huma, which calls admit before it decodes a request.
func (r route) operation(admit func(huma.Context, func(huma.Context))) huma.Operation {
	return huma.Operation{
		Method: r.method, Path: r.path, OperationID: r.id, Tags: []string{r.tag}, Summary: r.summary, Description: r.description,
		DefaultStatus: r.status, MaxBodyBytes: cmp.Or(r.maxBody, defaultMaxBody), Middlewares: huma.Middlewares{admit},
	}
}

// jsonResponse is how huma is told that a value is the whole of a response's body.
type jsonResponse[Body any] struct{ Body Body }

// handle adds a route whose result is sent as JSON. The fields of In are the request: those with a path
// or query tag, and one called Body.
func handle[In, Out any](s *server, r route, run func(context.Context, *operations.Cluster, *In) (Out, error)) {
	handleRaw(s, r, func(ctx context.Context, c *operations.Cluster, in *In) (*jsonResponse[Out], error) {
		out, err := run(ctx, c, in)
		return &jsonResponse[Out]{out}, err
	})
}

// handleRaw is handle for a route that sets headers or sends bytes. Out is a response as huma takes it.
func handleRaw[In, Out any](s *server, r route, run func(context.Context, *operations.Cluster, *In) (*Out, error)) {
	slots, timeout := s.reads, cmp.Or(r.timeout, readTimeout)
	if r.changes() {
		slots, timeout = s.changes, cmp.Or(r.timeout, changeTimeout)
	}
	if r.long {
		slots = s.longChanges
	}
	described := r.operation(s.admit(r, timeout))
	described.Extensions = map[string]any{"x-changes": r.changes()}
	huma.Register(s.api, described, func(ctx context.Context, in *In) (*Out, error) {
		if r.long {
			if slots.isFull() {
				return nil, Refusal(http.StatusServiceUnavailable, "this broker is busy with other long operations; try another broker, or again later")
			}
			var release func()
			ctx, release = s.detach(ctx)
			defer release()
		}
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		releaseSlot, ok := slots.take(ctx, callerOf(ctx).Principal, 1)
		defer releaseSlot()
		if !ok {
			return nil, Refusal(http.StatusServiceUnavailable, "this broker is busy with other HTTP requests; try again")
		}
		ctx.Value(reservationKey{}).(*reservation).release()
		if r.changes() && !s.unsent.allowsChange(callerOf(ctx).Principal) {
			return nil, Refusal(http.StatusServiceUnavailable, "you have yet to read earlier large responses, so nothing was changed; try again")
		}
		// The login may have ended during the wait for the body and for the slot.
		if err := recheck(ctx); err != nil {
			return nil, problemOf(err)
		}
		open := func(more ...kgo.Opt) (*kgo.Client, error) {
			return tunnel.NewClient(s.Cluster, s.Self, callerOf(ctx), more...)
		}
		cluster, err := operations.Connect(operations.Options{Open: open, Timeout: timeout, Local: true})
		if err != nil {
			return nil, problemOf(err)
		}
		defer cluster.Close()
		out, err := run(ctx, cluster, in)
		// A read may have waited past the end of its login, and must not deliver what was written since.
		if err == nil && !r.changes() {
			err = recheck(ctx)
		}
		if err != nil {
			return nil, problemOf(err)
		}
		return out, nil
	})
}

// recheck fails if the login of an authenticated request has ended.
func recheck(ctx context.Context) error {
	if check := ctx.Value(callerKey{}).(Caller).Recheck; check != nil {
		return check()
	}
	return nil
}

// detach returns a context with the request's values, which ends with the broker and not with the client's connection.
func (s *server) detach(request context.Context) (ctx context.Context, release func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(request))
	stop := context.AfterFunc(s.Life, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// admit returns the checks that a request must pass before its body is decoded.
func (s *server) admit(r route, timeout time.Duration) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		request, w := humago.Unwrap(ctx)
		var caller Caller
		err := s.checkRequest(r, request)
		if err == nil {
			caller, err = s.Gate.Authenticate(request, r.changes())
		}
		if err == nil && r.changes() {
			if err = s.RefuseChanges(); err != nil {
				s.Gate.RecordRefusal(caller.Principal, r.action(), err)
			}
		}
		held := &reservation{principal: caller.Principal.Principal}
		defer held.release()
		if err == nil {
			err = s.readBody(r, request, caller.Principal, held)
		}
		if err != nil {
			WriteError(w, err)
			return
		}
		response := w.(*bufferedResponse)
		response.principal, response.isOutcome = caller.Principal.Principal, r.changes()
		if reason := s.Stale(); reason != "" {
			w.Header().Set(staleHeader, reason)
		}
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(timeout + sendTimeout))
		next(huma.WithValue(huma.WithValue(ctx, callerKey{}, caller), reservationKey{}, held))
	}
}

// checkRequest has the checks that hold whoever the caller is.
func (s *server) checkRequest(r route, request *http.Request) error {
	return cmp.Or(s.Gate.CheckSite(request, r.action()), requireJSON(request))
}

// requireJSON refuses a body of any other type, because a page on another site can send those without asking.
func requireJSON(r *http.Request) error {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); r.ContentLength != 0 && kind != "application/json" {
		return Refusal(http.StatusUnsupportedMediaType, "the body must be JSON, sent with the header 'Content-Type: application/json'")
	}
	return nil
}
