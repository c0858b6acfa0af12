// Package httpapi serves the JSON API under /api/v1, and its OpenAPI description.
//
// A route only translates between HTTP and a function of package operations, which it calls with a
// Kafka client that acts as the caller. So a request gets exactly the rights, and leaves the same audit
// events, as it would on a Kafka listener. The description is generated from the routes' Go types.
package httpapi

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/ikada-io/ikada/broker/internal/tunnel"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/operations/cluster"
)

// Prefix begins the path of every route.
const Prefix = "/api/v1"

// These bound the memory and the cores that the API can take from Kafka clients.
const (
	// Reads and changes have their own slots, so that reads which wait for a dead broker cannot hold up a repair.
	concurrentReads   = 8
	concurrentChanges = 8
	// concurrentLongChanges is for the routes that wait for an object store or for another cluster.
	concurrentLongChanges = 4
)

// staleHeader is set on each response of a broker whose metadata may be out of date. Its value says why.
const staleHeader = "Ikada-Stale"

// Options connect the API to its broker.
type Options struct {
	Cluster tunnel.Cluster
	// Life ends when the broker begins to stop.
	Life context.Context
	// Self is the ID of this broker.
	Self   int32
	Gate   Gate
	Rights Rights
	// RefuseChanges returns why nothing may be changed over HTTP, or nil.
	RefuseChanges func() error
	// Stale returns why this broker's metadata may be out of date, or "".
	Stale func() string
	// Decompression bounds the memory that reading records may take.
	Decompression *batch.MemoryLimit
	Addresses     *cluster.AddressCheck
}

// server holds what all requests to the API share.
type server struct {
	Options
	api            huma.API
	mux            *http.ServeMux
	reads, changes *limiter
	longChanges    *limiter
	unsent         unsent

	waitingBytes, waitingValues *limiter
}

// New returns the handler for every path under Prefix. It builds the routes on the first request, so
// that a broker whose API is not used spends neither start-up time nor memory on them.
func New(o Options) http.Handler {
	built := sync.OnceValue(func() *server { return newServer(o) })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { built().serve(w, r) })
}

func newServer(o Options) *server {
	s := &server{
		Options: o, mux: http.NewServeMux(),
		waitingBytes: newLimiter(waitingBytes, waitingBytesOfUser), waitingValues: newLimiter(waitingValues, waitingValuesOfUser),
		reads: newLimiter(concurrentReads, concurrentOfUser), changes: newLimiter(concurrentChanges, concurrentOfUser),
		longChanges: newLimiter(concurrentLongChanges, concurrentLongChanges),
	}
	s.api = humago.NewWithPrefix(s.mux, Prefix, configuration())
	s.addSessionRoutes()
	s.addClusterRoutes()
	s.addTopicRoutes()
	s.addRecordRoutes()
	s.addGroupRoutes()
	s.addAccessRoutes()
	s.addLinkRoutes()
	s.addBackupRoutes()
	s.addAuditRoutes()
	s.addMetadataRoutes()
	s.addDescription()
	return s
}

// serve buffers each response, so that a client that reads slowly holds only counted memory.
func (s *server) serve(w http.ResponseWriter, r *http.Request) {
	response := &bufferedResponse{ResponseWriter: w, status: http.StatusOK}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'; sandbox")
	w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
	_, pattern := s.mux.Handler(r)
	if pattern == descriptionPattern { // It needs no login, and so must not use up the memory of those who have one.
		s.mux.ServeHTTP(w, r)
		return
	}
	s.mux.ServeHTTP(response, r)
	if pattern == "" && response.status >= http.StatusBadRequest {
		WriteError(w, Refusal(response.status, fmt.Sprintf("the API has no %s %.200s; %s/openapi.json lists what it has", r.Method, r.URL.EscapedPath(), Prefix)))
		return
	}
	if size := response.body.Len(); size > smallResponse {
		if !s.unsent.add(response.principal, size, response.isOutcome) {
			WriteError(w, Refusal(http.StatusServiceUnavailable, "this broker is busy sending large responses; try again"))
			return
		}
		defer s.unsent.remove(response.principal, size)
	}
	if strings.HasSuffix(w.Header().Get("Content-Type"), "json") {
		w.Header().Set("Content-Length", fmt.Sprint(response.body.Len()))
	}
	w.WriteHeader(response.status)
	_, _ = response.body.WriteTo(w)
}

// bufferedResponse keeps the status and the body, and passes the headers on.
type bufferedResponse struct {
	http.ResponseWriter
	status int
	body   bytes.Buffer
	// principal is who has asked. isOutcome marks the response to a change, which must not be replaced by an error.
	principal string
	isOutcome bool
}

func (b *bufferedResponse) WriteHeader(status int)         { b.status = status }
func (b *bufferedResponse) Write(data []byte) (int, error) { return b.body.Write(data) }

// Unwrap lets an http.ResponseController set the connection's deadlines.
func (b *bufferedResponse) Unwrap() http.ResponseWriter { return b.ResponseWriter }

// callerKey finds the Caller in the context of an authenticated request.
type callerKey struct{}

func callerOf(ctx context.Context) tunnel.Principal {
	return ctx.Value(callerKey{}).(Caller).Principal
}
