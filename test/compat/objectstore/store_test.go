//go:build compat

// Package objectstore_test runs the client for object stores, and brokers that use it, against a real S3 server.
package objectstore_test

import (
	"bytes"
	"crypto/rand"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/objectstore"
	"github.com/ikada-io/ikada/internal/testutil/teststore"
	"github.com/ikada-io/ikada/test/internal/harness"
)

func TestSeaweedFS(t *testing.T) {
	server := harness.RunS3(t)
	for name, test := range map[string]func(*testing.T, *harness.S3Server){
		"contract": contract, "refusals": refusals, "checksums": checksums, "tier and restore": tierAndRestore,
	} {
		t.Run(name, func(t *testing.T) { test(t, server) })
	}
}

func optionsFor(server *harness.S3Server) objectstore.Options {
	return objectstore.Options{Env: env.OS(), Endpoint: server.Endpoint(), AccessKeyID: harness.S3AccessKeyID, SecretAccessKey: harness.S3SecretAccessKey}
}

func open(t *testing.T, url string, options objectstore.Options) objectstore.Store {
	store, err := objectstore.Open(url, options)
	require.NoError(t, err)
	t.Cleanup(store.Close)
	return store
}

func contract(t *testing.T, server *harness.S3Server) {
	teststore.Run(t, func(t *testing.T) objectstore.Store { return open(t, server.URL(rand.Text()), optionsFor(server)) })
}

func refusals(t *testing.T, server *harness.S3Server) {
	teststore.RequireAllFail(t, open(t, "s3://no-such-bucket/prefix", optionsFor(server)), "the bucket no-such-bucket does not exist")
	for text, change := range map[string]func(*objectstore.Options){
		"does not know the access key ID":      func(o *objectstore.Options) { o.AccessKeyID = "MISTYPED" },
		"does not belong to the access key ID": func(o *objectstore.Options) { o.SecretAccessKey = "MISTYPED" },
		"does not speak TLS":                   func(o *objectstore.Options) { o.Endpoint = server.Addr },
	} {
		options := optionsFor(server)
		change(&options)
		messages := teststore.RequireAllFail(t, open(t, server.URL("refusals"), options), text)
		require.NotContains(t, messages, options.AccessKeyID)
		require.NotContains(t, messages, options.SecretAccessKey)
	}
}

// checksums goes through a proxy that watches the uploads, and then damages them.
func checksums(t *testing.T, server *harness.S3Server) {
	var downloads, trailers atomic.Int64
	var damaging atomic.Bool
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: server.Addr})
		r.Out.Host = r.In.Host // It is signed.
		switch {
		case r.In.Method == http.MethodGet && r.In.URL.RawQuery == "":
			downloads.Add(1)
		case r.In.Method == http.MethodPut && damaging.Load():
			data, _ := io.ReadAll(r.In.Body)
			data[len(data)/2] ^= 1
			r.Out.Body = io.NopCloser(bytes.NewReader(data))
		case r.In.Header.Get("X-Amz-Trailer") != "" && r.In.ContentLength > teststore.Large:
			trailers.Add(1)
		}
	}})
	defer proxy.Close()
	options := optionsFor(server)
	options.Endpoint = proxy.URL
	store := open(t, server.URL("checksums"), options)
	require.NoError(t, teststore.Put(t.Context(), store, "sound", teststore.Data(20<<20)))
	require.EqualValues(t, 1, trailers.Load(), "the upload should have a CRC32C")
	require.Zero(t, downloads.Load(), "the upload should not be read back")

	damaging.Store(true)
	for _, size := range []int{100, teststore.Large, 20 << 20} {
		require.ErrorContains(t, teststore.Put(t.Context(), store, "damaged", teststore.Data(size)), "other bytes than were sent", size)
		require.Equal(t, []string{"sound"}, teststore.Names(t, store, ""))
	}
}
