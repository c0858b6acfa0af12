package web

import (
	"cmp"
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/api"
	"github.com/ikada-io/ikada/broker/internal/auditlog"
	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/httpapi"
	"github.com/ikada-io/ikada/broker/internal/oauth"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
)

// Waiting describes a broker that does not serve clients, because it is starting or stopping.
type Waiting struct {
	Settings *config.Settings
	// Authorizer is nil if ACLs are off.
	Authorizer *auth.Authorizer
	Logger     *zap.Logger
	// Tokens is api.AccessOptions.Tokens.
	Tokens map[string]*oauth.Verifier
	Audit  *auditlog.Recorder
	// Image is the last metadata that the broker had, or an empty one.
	Image func() *metadata.Image
	// Controller reports whether the broker knows of a controller, and whether it is that one.
	Controller func() (known, self bool)
}

// RequiresAuthorization reports whether the metrics need a login or an ACL, and so need the stored
// metadata.
func (b Waiting) RequiresAuthorization() bool {
	return b.Settings.RequiresLogin() || b.Authorizer != nil
}

// handler serves the few metrics that show that the broker is not ready, and whether it knows of a
// controller. It checks users and ACLs against the last metadata that the broker had, as a broker that
// is cut off from the others does. It also serves the console's files, which then show the API's refusal until that ends.
func (b Waiting) handler(unready func() string) http.Handler {
	registry := newRegistry(func(out series) {
		known, self := b.Controller()
		out.addReadiness(false, known, self)
	})
	access := api.NewAccessControl(api.AccessOptions{
		Image: b.Image, Settings: func() *config.Settings { return b.Settings }, Authorizer: b.Authorizer, Logger: b.Logger, Tokens: b.Tokens,
		Audit: b.Audit, Self: metadata.NoBroker,
	})
	s := &handler{Broker: Broker{Access: access}, settings: b.Settings}
	metrics := s.requireClusterRight(s.authenticateScraper, kmsg.ACLOperationDescribe,
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: concurrentScrapes}))
	refuse := func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "this broker is starting or stopping; /health/ready says what it waits for", http.StatusServiceUnavailable)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		if b.RequiresAuthorization() && b.Image().Cluster().ID == "" {
			refuse(w, r)
			return
		}
		// The request's context has ended if the broker is stopping.
		metrics.ServeHTTP(w, r.WithContext(context.WithoutCancel(r.Context())))
	})
	if !config.HTTPConsole.Get(b.Settings) {
		routes.HandleFunc("/", refuse)
		return routes
	}
	routes.HandleFunc("/debug/pprof/", refuse)
	routes.Handle("/", s.console())
	routes.HandleFunc(httpapi.Prefix+"/", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		httpapi.WriteError(w, httpapi.Refusal(http.StatusServiceUnavailable, "this broker is not ready: "+cmp.Or(unready(), "stopping")))
	})
	return routes
}
