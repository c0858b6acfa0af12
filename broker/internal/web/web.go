// Package web serves a broker's HTTP port, apart from the health checks: the Prometheus metrics, the
// console and Go's profiles.
//
// The console reads the cluster through Kafka's protocol, as the user who logged in, so it shows
// exactly what that user would see as a client. The metrics name every topic and group, so they need
// the right to describe the cluster. Until the broker serves clients, Waiting answers instead.
package web

import (
	"context"
	"embed"
	"net/http"
	"net/http/pprof"
	"runtime"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/semaphore"

	"github.com/ikada-io/ikada/broker/internal/api"
	"github.com/ikada-io/ikada/broker/internal/auditlog"
	"github.com/ikada-io/ikada/broker/internal/backup"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/broker/internal/link"
	"github.com/ikada-io/ikada/broker/internal/membership"
	"github.com/ikada-io/ikada/broker/internal/metrics"
	"github.com/ikada-io/ikada/broker/internal/status"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
)

//go:embed pages static
var assets embed.FS

// With profiling on, the process records one in contentionSampling of its waits for a lock, and about one other
// wait for each blockSampling spent waiting.
const (
	contentionSampling = 10
	blockSampling      = time.Millisecond
)

// These bound the memory and the cores that the console can take from clients.
const (
	concurrentPages = 4
	// unsentBytes is for all the pages above smallPage that wait for their readers.
	unsentBytes = 32 << 20
	smallPage   = 64 << 10
)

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
	places   chan struct{}
	unsent   *semaphore.Weighted
}

// New serves everything but the health checks, for a broker that has joined its cluster.
func New(life context.Context, broker Broker, settings *config.Settings) http.Handler {
	s := &handler{broker, life, settings, make(chan struct{}, concurrentPages), semaphore.NewWeighted(unsentBytes)}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", s.requireClusterRight(kmsg.ACLOperationDescribe, s.metrics()))
	if config.HTTPProfiling.Get(settings) {
		runtime.SetMutexProfileFraction(contentionSampling)
		runtime.SetBlockProfileRate(int(blockSampling))
		for path, handler := range map[string]http.HandlerFunc{"": pprof.Index, "profile": pprof.Profile, "trace": pprof.Trace} {
			routes.Handle("GET /debug/pprof/"+path, s.requireClusterRight(kmsg.ACLOperationAlter, handler))
		}
	}
	if config.HTTPConsole.Get(settings) {
		routes.Handle("GET /static/", http.FileServerFS(assets))
		routes.Handle("GET /{$}", s.page("overview", (*pageRequest).overview))
		for name, read := range map[string]pageReader{
			"topics": (*pageRequest).topics, "topic": (*pageRequest).topic, "messages": (*pageRequest).messages,
			"groups": (*pageRequest).groups, "group": (*pageRequest).group, "moves": (*pageRequest).reassignments, "metadata": (*pageRequest).metadata,
			"links": (*pageRequest).links, "link": (*pageRequest).oneLink, "audit": (*pageRequest).auditTrail,
		} {
			routes.Handle("GET /"+name, s.page(name, read))
		}
	}
	return routes
}
