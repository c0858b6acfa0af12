// Package web serves a broker's HTTP port: the health checks, the Prometheus metrics, the console's files
// and Go's profiles. It decides who a caller is, and passes the JSON API's requests to package httpapi.
//
// The console is a client of that API, and so shows exactly what its user would see as a Kafka client. The
// metrics name every topic and group, so they need the right to describe the cluster. Until the broker
// serves clients, Waiting answers instead.
package web

import (
	"context"
	"net/http"
	"net/http/pprof"
	"net/netip"
	"runtime"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/api"
	"github.com/ikada-io/ikada/broker/internal/auditlog"
	"github.com/ikada-io/ikada/broker/internal/backup"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/broker/internal/httpapi"
	"github.com/ikada-io/ikada/broker/internal/link"
	"github.com/ikada-io/ikada/broker/internal/membership"
	"github.com/ikada-io/ikada/broker/internal/metrics"
	"github.com/ikada-io/ikada/broker/internal/status"
	"github.com/ikada-io/ikada/broker/internal/websession"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
)

// With profiling on, the process records one in contentionSampling of its waits for a lock, and about one other
// wait for each blockSampling spent waiting.
const (
	contentionSampling = 10
	blockSampling      = time.Millisecond
)

// concurrentScrapes bounds the memory and the cores that the metrics can take from clients.
const concurrentScrapes = 4

// Broker is the parts of a running broker that the HTTP port shows. All are required.
type Broker struct {
	Self          *metadata.Broker
	Access        *api.AccessControl
	Node          *membership.Node
	Logs          *storage.LogManager
	Groups        *group.Coordinator
	Metrics       *metrics.Registry
	Decompression *batch.MemoryLimit
	Links         *link.Service
	Audit         *auditlog.Recorder
	Backups       *backup.Service
	Sessions      *websession.Store
	Listeners     []Listener
	Network       env.Network
	// MaxConnectionsFrom returns how many connections the listeners take from an address.
	MaxConnectionsFrom func(netip.Addr) int
	// View returns the state of the cluster as this broker knows it.
	View func() status.View
	// Unready returns why the broker is not ready, or "" once it is.
	Unready func() string
}

// handler holds what all requests to the HTTP port share.
type handler struct {
	Broker
	life     context.Context // for collectors, which get no request
	settings *config.Settings
}

// New serves everything but the health checks, for a broker that has joined its cluster.
func New(life context.Context, broker Broker, settings *config.Settings) http.Handler {
	s := &handler{broker, life, settings}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", s.requireClusterRight(s.authenticateScraper, kmsg.ACLOperationDescribe, s.metrics()))
	if config.HTTPProfiling.Get(settings) {
		runtime.SetMutexProfileFraction(contentionSampling)
		runtime.SetBlockProfileRate(int(blockSampling))
		for path, handler := range map[string]http.HandlerFunc{"": pprof.Index, "profile": pprof.Profile, "trace": pprof.Trace} {
			routes.Handle("GET /debug/pprof/"+path, s.requireClusterRight(s.authenticateProfiler, kmsg.ACLOperationAlter, handler))
		}
	}
	if config.HTTPConsole.Get(settings) {
		routes.Handle(httpapi.Prefix+"/", s.api())
		routes.Handle("/", s.console())
	}
	return routes
}

// console serves the console's files.
func (s *handler) console() http.Handler {
	routes := http.NewServeMux()
	addConsole(routes)
	return s.requireKnownHost(routes)
}
