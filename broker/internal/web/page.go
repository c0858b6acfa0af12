package web

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/tunnel"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/batch"
)

const (
	pageTimeout = 10 * time.Second
	rowsPerPage = 100
	// Pages have no script, and this keeps it so whatever a name or a record holds.
	contentPolicy = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
)

// pageRequest is the state of one request for a console page. The templates read its exported fields.
type pageRequest struct {
	ctx   context.Context
	kafka *kgo.Client
	admin *kadm.Client
	ikada *admin.Client
	// memory bounds the decompression of records.
	memory *batch.MemoryLimit

	Page   string
	Query  url.Values
	Broker int32
	User   string
	// Data is what the page's reader returned, or nil if it has failed.
	Data any
	// Errors are shown above it.
	Errors []string
	Pager  pager
}

// pageReader fetches the data that one page's template shows.
type pageReader func(*pageRequest) (any, error)

// badQuery is an error in a page's query parameters, which gets the status 400.
type badQuery struct{ error }

var formats = template.FuncMap{
	"bytes":   func(n int64) string { return humanize.IBytes(uint64(max(n, 0))) },
	"percent": func(part, whole int64) int64 { return 100 * part / max(whole, 1) },
	"lag":     describeLag,
	"tone":    toneOf,
	"count": func(n any) string {
		if value, _ := strconv.ParseInt(fmt.Sprint(n), 10, 64); value >= 0 {
			return humanize.Comma(value)
		}
		return "unknown"
	},
}

func (s *handler) page(name string, read pageReader) http.Handler {
	parse := sync.OnceValue(func() *template.Template {
		return template.Must(template.New("layout.html").Funcs(formats).ParseFS(assets, "pages/layout.html", "pages/"+name+".html"))
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		principal, authenticated := s.authenticate(w, r)
		if !authenticated {
			return
		}
		v := &pageRequest{memory: s.Decompression, Page: name, Query: r.URL.Query(), Broker: s.Self.ID}
		if principal.Principal != auth.Anonymous {
			v.User = auth.UserOf(principal.Principal)
		}
		var cancel context.CancelFunc
		v.ctx, cancel = context.WithTimeout(r.Context(), pageTimeout)
		defer cancel()
		var err error
		if v.kafka, err = tunnel.NewClient(s.Node, s.Self.ID, principal); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		defer v.kafka.Close()
		v.admin, v.ikada = kadm.NewClient(v.kafka), admin.NewClient(v.kafka)
		status, body := s.render(v, read, parse())
		if size := int64(len(body)); size > smallPage {
			if !s.unsent.TryAcquire(size) {
				http.Error(w, "the console is busy sending large pages; try again", http.StatusServiceUnavailable)
				return
			}
			defer s.unsent.Release(size)
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		w.WriteHeader(status)
		_, _ = w.Write(body)
	})
}

func (s *handler) render(v *pageRequest, read pageReader, page *template.Template) (status int, body []byte) {
	var err error
	select {
	case s.places <- struct{}{}:
		defer func() { <-s.places }()
		v.Data, err = read(v)
	case <-v.ctx.Done():
		err = errors.New("the console is busy; try again")
	}
	if v.reportError("", err) {
		v.Data = nil
	}
	var out bytes.Buffer
	if err := page.Execute(&out, v); err != nil {
		return http.StatusInternalServerError, []byte(template.HTMLEscapeString(err.Error()))
	}
	return statusOf(err), out.Bytes()
}

func statusOf(err error) int {
	_, mistaken := errors.AsType[badQuery](err)
	switch {
	case err == nil:
		return http.StatusOK
	case mistaken:
		return http.StatusBadRequest
	case errors.Is(err, kerr.TopicAuthorizationFailed), errors.Is(err, kerr.GroupAuthorizationFailed), errors.Is(err, kerr.ClusterAuthorizationFailed):
		return http.StatusForbidden
	case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.InvalidTopicException), errors.Is(err, kerr.GroupIDNotFound), errors.Is(err, admin.ErrNoNode),
		errors.Is(err, kerr.ResourceNotFound):
		return http.StatusNotFound
	}
	return http.StatusServiceUnavailable
}

// reportError shows err, if there is one, at the top of the page, and reports whether there was one.
func (v *pageRequest) reportError(preface string, err error) bool {
	if err != nil {
		v.Errors = append(v.Errors, preface+err.Error())
	}
	return err != nil
}

// wholeNumber allows commas only between thousands, where the pages themselves put them.
var wholeNumber = regexp.MustCompile(`^(\d+|\d{1,3}(,\d{3})+)$`)

// number is a parameter of the query, or -1 if it is blank.
func (v *pageRequest) number(name string) (int64, error) {
	text := strings.TrimSpace(v.Query.Get(name))
	if text == "" {
		return -1, nil
	}
	n, err := strconv.ParseInt(strings.ReplaceAll(text, ",", ""), 10, 64)
	if err != nil || !wholeNumber.MatchString(text) {
		return -1, badQuery{fmt.Errorf("the %s %q must be a whole number, 0 or more", name, text)}
	}
	return n, nil
}

// matches applies the page's filter to a name.
func (v *pageRequest) matches(name string) bool {
	return strings.Contains(strings.ToLower(name), strings.ToLower(strings.TrimSpace(v.Query.Get("filter"))))
}

// link is this page with other values, given as a name and a value in turn.
func (v *pageRequest) link(changes ...any) string {
	query := maps.Clone(v.Query)
	for i := 0; i < len(changes); i += 2 {
		query.Set(fmt.Sprint(changes[i]), fmt.Sprint(changes[i+1]))
	}
	return "?" + query.Encode()
}

type pager struct {
	First, Last, Total int
	Previous, Next     string
}

// paged returns the rows of the page that was asked for.
func paged[T any](v *pageRequest, rows []T) []T {
	skip, err := v.number("skip")
	v.reportError("", err)
	from := int(min(max(skip, 0), int64(len(rows))))
	to := min(from+rowsPerPage, len(rows))
	v.Pager = pager{First: from + 1, Last: to, Total: len(rows)}
	if from > 0 {
		v.Pager.Previous = v.link("skip", max(0, from-rowsPerPage))
	}
	if to < len(rows) {
		v.Pager.Next = v.link("skip", to)
	}
	return rows[from:to]
}
