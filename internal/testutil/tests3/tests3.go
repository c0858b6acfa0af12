// Package tests3 is an S3 server for tests, which runs in the process and can be made to misbehave.
package tests3

import (
	"bytes"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/stretchr/testify/require"
)

// These are the server's one bucket, its region and its keys. It checks the key's ID, and no signature.
const (
	Bucket          = "archive"
	Region          = "us-east-1"
	AccessKeyID     = "AKIDOFTHETESTSTORE"
	SecretAccessKey = "secret-of-the-test-store"
)

// Server is safe for concurrent use.
type Server struct {
	t        testing.TB
	http     *httptest.Server
	backend  *s3mem.Backend
	s3       http.Handler
	requests atomic.Int64

	mu     sync.Mutex
	faults Faults
	// changed is closed when the faults are replaced.
	changed chan struct{}
}

// Start serves on loopback until the test ends. Start it before the brokers, so that it stops after them.
func Start(t testing.TB) *Server { return StartTLS(t, nil) }

// StartTLS is Start with HTTPS, unless config is nil.
func StartTLS(t testing.TB, config *tls.Config) *Server {
	s := &Server{t: t, backend: s3mem.New(), changed: make(chan struct{})}
	require.NoError(t, s.backend.CreateBucket(Bucket))
	s.s3 = gofakes3.New(s.backend, gofakes3.WithoutVersioning()).Server()
	s.http = httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	s.http.Config.ErrorLog = log.New(io.Discard, "", 0)
	if s.http.TLS = config; config != nil {
		s.http.StartTLS()
	} else {
		s.http.Start()
	}
	t.Cleanup(func() {
		s.Set(Faults{Down: true})
		s.http.CloseClientConnections()
		s.http.Close()
	})
	return s
}

// Endpoint is the server's address, as a URL.
func (s *Server) Endpoint() string { return s.http.URL }

// URL returns the URL of a store in the bucket.
func (s *Server) URL(prefix string) string { return "s3://" + Bucket + "/" + prefix }

// Access returns the settings with which a broker reaches the server. They name no store.
func (s *Server) Access() map[string]string {
	return map[string]string{
		"cluster.remote.endpoint": s.Endpoint(), "cluster.remote.region": Region,
		"cluster.remote.access.key.id": AccessKeyID, "cluster.remote.secret.access.key": SecretAccessKey,
	}
}

// Settings returns Access, and the URL of the store with the given prefix.
func (s *Server) Settings(prefix string) map[string]string {
	settings := s.Access()
	settings["cluster.remote.url"] = s.URL(prefix)
	return settings
}

// Requests counts the requests that have arrived, whatever became of them.
func (s *Server) Requests() int64 { return s.requests.Load() }

// Keys returns the keys in the bucket that begin with prefix, in order. Like Object, SetObject and DeleteObject, it is no request.
func (s *Server) Keys(prefix string) (keys []string) {
	list, err := s.backend.ListBucket(Bucket, &gofakes3.Prefix{HasPrefix: prefix != "", Prefix: prefix}, gofakes3.ListBucketPage{})
	require.NoError(s.t, err)
	for _, object := range list.Contents {
		keys = append(keys, object.Key)
	}
	return keys
}

// Object returns a copy of an object, or nil if there is none.
func (s *Server) Object(key string) []byte {
	object, err := s.backend.GetObject(Bucket, key, nil)
	if err != nil {
		return nil
	}
	defer object.Contents.Close()
	data, _ := io.ReadAll(object.Contents) // It is in memory.
	return data
}

// SetObject stores an object.
func (s *Server) SetObject(key string, data []byte) {
	headers := map[string]string{"Last-Modified": "Mon, 02 Jan 2006 15:04:05 GMT"}
	_, err := s.backend.PutObject(Bucket, key, headers, bytes.NewReader(data), int64(len(data)), nil)
	require.NoError(s.t, err)
}

// DeleteObject removes an object.
func (s *Server) DeleteObject(key string) {
	_, err := s.backend.DeleteObject(Bucket, key)
	require.NoError(s.t, err)
}

// Refuse answers with an error of S3.
func Refuse(w http.ResponseWriter, status int, code, message string) {
	w.Header().Set("Content-Type", "application/xml")
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, message)
}

// answer returns what a sound server would send.
func (s *Server) answer(r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	_, credential, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	switch id, scope, _ := strings.Cut(credential, "/"); {
	case id == "":
		Refuse(w, http.StatusForbidden, "AccessDenied", "The request is not signed.")
	case id != AccessKeyID:
		Refuse(w, http.StatusForbidden, "InvalidAccessKeyId", "Nobody has the key "+id+".")
	case !strings.Contains(scope, "/"+Region+"/"):
		w.Header().Set("X-Amz-Bucket-Region", Region)
		Refuse(w, http.StatusBadRequest, "AuthorizationHeaderMalformed", "The region is wrong.")
	default:
		s.s3.ServeHTTP(w, r)
	}
	// The library checks a trailing checksum, and does not repeat it as S3 does.
	if name := "x-amz-checksum-crc32c"; w.Code == http.StatusOK && r.Header.Get("X-Amz-Trailer") == name {
		sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
		_, _ = sum.Write(s.Object(strings.TrimPrefix(r.URL.Path, "/"+Bucket+"/"))) // A hash never fails.
		w.Header().Set(name, base64.StdEncoding.EncodeToString(sum.Sum(nil)))
	}
	return w
}
