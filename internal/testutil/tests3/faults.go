package tests3

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Faults says how the server misbehaves. The zero value is a sound server.
type Faults struct {
	// Only, unless it is nil, picks the requests that the faults apply to. It may be called concurrently.
	Only func(*http.Request) bool

	// Down closes the connection instead of serving a request.
	Down bool
	// Delay is added to each request.
	Delay time.Duration
	// Hang holds requests until the faults are replaced.
	Hang bool
	// Throttle refuses requests with SlowDown.
	Throttle bool
	// LoseAnswers carries a request out, and then closes the connection.
	LoseAnswers bool
	// DamageUploads changes a byte of each upload on its way in.
	DamageUploads bool

	// These apply to the download of an object. Short closes the connection in the middle, and HangMidway holds the
	// second half until the faults are replaced. Damage changes a byte, and leaves the stored object as it is.
	Short, HangMidway, Damage, IgnoreRanges bool

	// Handler, unless it is nil, answers in the server's place. It may pass the request on to sound.
	Handler func(w http.ResponseWriter, r *http.Request, sound http.HandlerFunc)
}

// Set replaces the faults, also for the requests that hang.
func (s *Server) Set(faults Faults) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.changed)
	s.faults, s.changed = faults, make(chan struct{})
}

func (s *Server) faultsFor(r *http.Request) (Faults, <-chan struct{}) {
	s.mu.Lock()
	faults, changed := s.faults, s.changed
	s.mu.Unlock()
	if faults.Only != nil && !faults.Only(r) {
		faults = Faults{}
	}
	return faults, changed
}

// wait closes the connection if the client leaves first.
func wait[T any](r *http.Request, until <-chan T) {
	select {
	case <-until:
	case <-r.Context().Done():
		panic(http.ErrAbortHandler)
	}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.requests.Add(1)
	faults, changed := s.faultsFor(r)
	for ; faults.Hang; faults, changed = s.faultsFor(r) {
		wait(r, changed)
	}
	if faults.Delay > 0 {
		wait(r, time.After(faults.Delay))
	}
	sound := func(w http.ResponseWriter, r *http.Request) { s.respond(w, r, faults, changed) }
	switch {
	case faults.Down:
		panic(http.ErrAbortHandler)
	case faults.Throttle:
		Refuse(w, http.StatusServiceUnavailable, "SlowDown", "Send fewer requests.")
	case faults.Handler != nil:
		faults.Handler(w, r, sound)
	default:
		sound(w, r)
	}
}

// IsDownload reports whether a request reads an object.
func IsDownload(r *http.Request) bool {
	return r.Method == http.MethodGet && strings.Contains(strings.Trim(r.URL.Path, "/"), "/")
}

func (s *Server) respond(w http.ResponseWriter, r *http.Request, faults Faults, changed <-chan struct{}) {
	if faults.IgnoreRanges {
		r.Header.Del("Range")
	}
	if faults.DamageUploads && r.Method == http.MethodPut {
		data, _ := io.ReadAll(r.Body) // The library refuses a body that is cut short.
		r.Body = io.NopCloser(bytes.NewReader(damage(data)))
	}
	answer := s.answer(r)
	if faults.LoseAnswers {
		panic(http.ErrAbortHandler)
	}
	data := answer.Body.Bytes()
	maps.Copy(w.Header(), answer.Header())
	if r.Method != http.MethodHead {
		w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	}
	w.WriteHeader(answer.Code)
	if IsDownload(r) && answer.Code < http.StatusMultipleChoices {
		if faults.Damage {
			damage(data)
		}
		if faults.Short || faults.HangMidway {
			_, _ = w.Write(data[:len(data)/2]) // The client may have left.
			w.(http.Flusher).Flush()
			if data = data[len(data)/2:]; faults.Short {
				panic(http.ErrAbortHandler)
			}
			wait(r, changed)
		}
	}
	_, _ = w.Write(data) // The client may have left.
}

func damage(data []byte) []byte {
	if len(data) > 0 {
		data[len(data)/2] ^= 0x10
	}
	return data
}
