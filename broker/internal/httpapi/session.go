package httpapi

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/tunnel"
	"github.com/ikada-io/ikada/internal/operations"
)

// Gate decides who may use the API. Its errors are from Refusal. An action is a route's method and path, for the audit trail.
type Gate interface {
	// CheckSite refuses a request that a page of another site has made.
	CheckSite(r *http.Request, action string) error
	// Authenticate returns who makes a request. Unless that is a change, it is cut off if the login ends meanwhile.
	Authenticate(r *http.Request, isChange bool) (Caller, error)
	// LogIn begins a session, and sets its cookie.
	LogIn(http.ResponseWriter, *http.Request, Credentials) (Caller, error)
	// LogOut ends the request's session, if it has one. It returns a sentence for each place where that is still to happen.
	LogOut(http.ResponseWriter, *http.Request) (warnings []string)
	// RecordRefusal audits a change that Options.RefuseChanges has kept a caller from.
	RecordRefusal(caller tunnel.Principal, action string, cause error)
}

// Caller is who makes a request.
type Caller struct {
	Principal tunnel.Principal
	// SessionEnds is zero unless the request has a session's cookie.
	SessionEnds time.Time
	// Recheck fails once the login has ended. It is nil for a caller without one.
	Recheck func() error
}

// Credentials are either a user and a password, or a token.
type Credentials struct {
	User     string `json:"user,omitempty"`
	Password string `json:"password,omitempty" format:"password"`
	Token    string `json:"token,omitempty" doc:"A token that OAUTHBEARER would accept, instead of a user and a password."`
}

// session tells a caller who they are, and what this port lets them do.
type session struct {
	User      *string    `json:"user" doc:"Null if the port needs no login."`
	Expires   *time.Time `json:"expires,omitempty" doc:"When the session ends. It is absent unless the request has a session's cookie."`
	Broker    int32      `json:"broker" doc:"The broker that answers."`
	ClusterID string     `json:"cluster_id"`
	ReadOnly  *string    `json:"read_only" doc:"Why nothing can be changed over HTTP, or null."`

	Rights        []string `json:"rights" enum:"describe,alter,describe-configs,alter-configs,create" doc:"What the caller may do on the cluster resource."`
	CreatesTopics bool     `json:"creates_topics" doc:"Whether the caller may create topics, perhaps only under some names."`
	Parts         []string `json:"parts" doc:"The pages of the console's menu that the caller may use."`
}

type logout struct {
	Warnings []string `json:"warnings" doc:"Where the session has not ended yet."`
}

// maxLoginBytes bounds what a caller who has not logged in can make the broker read.
const maxLoginBytes = 80 << 10

func (s *server) addSessionRoutes() {
	handle(s, route{method: http.MethodGet, path: "/session", id: "getSession", tag: "Session", summary: "Show who is logged in"},
		func(ctx context.Context, _ *operations.Cluster, _ *struct{}) (session, error) {
			return s.sessionOf(ctx.Value(callerKey{}).(Caller)), nil
		})
	handleWithoutLogin(s, route{
		method: http.MethodPost, path: "/session", id: "logIn", tag: "Session", summary: "Log in", status: http.StatusCreated,
		description: "Sets a cookie that takes the place of the Authorization header, on every broker, until the session ends.",
	}, func(w http.ResponseWriter, r *http.Request, in *struct{ Body Credentials }) (session, error) {
		given := in.Body
		given.Token = strings.TrimSpace(given.Token)
		if byPassword := given.User != "" || given.Password != ""; byPassword == (given.Token != "") || byPassword && (given.User == "" || given.Password == "") {
			return session{}, operations.Invalid("give either a user and a password, or a token")
		}
		caller, err := s.Gate.LogIn(w, r, given)
		if err != nil {
			return session{}, err
		}
		return s.sessionOf(caller), nil
	})
	handleWithoutLogin(s, route{
		method: http.MethodDelete, path: "/session", id: "logOut", tag: "Session", summary: "Log out",
		description: "Ends the session of the request's cookie on every broker. Without such a cookie it does nothing.",
	}, func(w http.ResponseWriter, r *http.Request, _ *struct{}) (logout, error) {
		return logout{s.Gate.LogOut(w, r)}, nil
	})
}

func (s *server) sessionOf(caller Caller) session {
	who := caller.Principal
	current := session{
		Broker: s.Self, ClusterID: s.Cluster.Image().Cluster().ID,
		Rights: s.clusterRights(who), CreatesTopics: s.mayCreateTopics(who), Parts: s.usableParts(who),
	}
	if who.Principal != auth.Anonymous {
		current.User = new(auth.UserOf(who.Principal))
	}
	if !caller.SessionEnds.IsZero() {
		current.Expires = new(caller.SessionEnds.UTC().Truncate(time.Millisecond))
	}
	if err := s.RefuseChanges(); err != nil {
		current.ReadOnly = new(problemOf(err).Detail)
	}
	return current
}

// exchangeKey finds the huma.Context in the context of a route from handleWithoutLogin.
type exchangeKey struct{}

// handleWithoutLogin adds a route that any caller may use. It takes none of the slots of the other routes, so that logins
// which are being delayed hold up nobody, and nothing holds up a login.
func handleWithoutLogin[In, Out any](s *server, r route, run func(http.ResponseWriter, *http.Request, *In) (Out, error)) {
	admit := func(ctx huma.Context, next func(huma.Context)) {
		request, w := humago.Unwrap(ctx)
		if err := s.checkRequest(r, request); err != nil {
			WriteError(w, err)
			return
		}
		next(huma.WithValue(ctx, exchangeKey{}, ctx))
	}
	described := r.operation(admit)
	described.MaxBodyBytes, described.Security = maxLoginBytes, []map[string][]string{{}}
	huma.Register(s.api, described, func(ctx context.Context, in *In) (*jsonResponse[Out], error) {
		request, w := humago.Unwrap(ctx.Value(exchangeKey{}).(huma.Context))
		out, err := run(w, request, in)
		if err != nil {
			copyHeaders(w, err)
			return nil, problemOf(err)
		}
		return &jsonResponse[Out]{out}, nil
	})
}
