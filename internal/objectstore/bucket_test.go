package objectstore_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/objectstore"
	"github.com/ikada-io/ikada/internal/testutil/testcert"
	"github.com/ikada-io/ikada/internal/testutil/tests3"
	"github.com/ikada-io/ikada/internal/testutil/teststore"
)

// newBucket returns a store that holds the object "object", of teststore.Large bytes.
func newBucket(t *testing.T, changes ...func(*objectstore.Options)) (*tests3.Server, objectstore.Store) {
	server := tests3.Start(t)
	server.SetObject("object", teststore.Data(teststore.Large))
	options := optionsFor(server)
	options.Region = tests3.Region
	for _, change := range changes {
		change(&options)
	}
	return server, open(t, server.URL(""), options)
}

func answering(answer func(http.ResponseWriter)) tests3.Faults {
	return tests3.Faults{Handler: func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) { answer(w) }}
}

func refusing(status int, code, message string) tests3.Faults {
	return answering(func(w http.ResponseWriter) { tests3.Refuse(w, status, code, message) })
}

// first picks the first n requests that have the method.
func first(n int64, method string) func(*http.Request) bool {
	var seen atomic.Int64
	return func(r *http.Request) bool { return r.Method == method && seen.Add(1) <= n }
}

func TestRefusalsNameTheirCauseAndNoCredential(t *testing.T) {
	t.Parallel()
	for text, c := range map[string]struct {
		change func(*objectstore.Options)
		faults tests3.Faults
	}{
		"does not know the access key ID":      {change: func(o *objectstore.Options) { o.AccessKeyID += "2" }},
		"set cluster.remote.region=us-east-1":  {change: func(o *objectstore.Options) { o.Region = "eu-west-1" }},
		"does not speak TLS":                   {change: func(o *objectstore.Options) { o.Endpoint = strings.TrimPrefix(o.Endpoint, "http://") }},
		"does not belong to the access key ID": {faults: refusing(403, "SignatureDoesNotMatch", "No.")},
		"clock differs":                        {faults: refusing(403, "RequestTimeTooSkewed", "No.")},
		"session token has expired":            {faults: refusing(400, "ExpiredToken", "No.")},
		"access is denied":                     {faults: refusing(403, "AccessDenied", tests3.AccessKeyID+" with "+tests3.SecretAccessKey+" may not.")},
		"check cluster.remote.endpoint and":    {faults: refusing(301, "PermanentRedirect", "Elsewhere.")},
		"does not answer as S3 does":           {faults: answering(func(w http.ResponseWriter) { http.Error(w, "no such page", http.StatusNotFound) })},
	} {
		t.Run(text, func(t *testing.T) {
			t.Parallel()
			server, store := newBucket(t, func(o *objectstore.Options) {
				if c.change != nil {
					c.change(o)
				}
			})
			server.Set(c.faults)
			messages := teststore.RequireAllFail(t, store, text)
			require.NotContains(t, messages, tests3.AccessKeyID)
			require.NotContains(t, messages, tests3.SecretAccessKey)
		})
	}
}

func TestAMissingBucketIsNoMissingObject(t *testing.T) {
	t.Parallel()
	server := tests3.Start(t)
	for _, region := range []string{"", tests3.Region} {
		options := optionsFor(server)
		options.Region = region
		teststore.RequireAllFail(t, open(t, "s3://elsewhere/prefix", options), "the bucket elsewhere does not exist")
	}
}

func TestAServerThatAcceptsEverythingIsNoStore(t *testing.T) {
	t.Parallel()
	server, store := newBucket(t)
	server.Set(tests3.Faults{Handler: func(w http.ResponseWriter, r *http.Request, _ http.HandlerFunc) {
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, "<html><body>Welcome</body></html>")
	}})
	for _, size := range []int{1, teststore.Large} {
		require.ErrorContains(t, teststore.Put(t.Context(), store, "new", teststore.Data(size)), "does not answer as S3 does")
	}
	_, err := store.Get(t.Context(), "object", 100)
	require.ErrorContains(t, err, "does not answer as S3 does")
	_, err = store.List(t.Context(), "")
	require.ErrorContains(t, err, "does not answer as S3 does")
}

func TestCertificates(t *testing.T) {
	t.Parallel()
	authority := testcert.NewAuthority("store")
	identity := authority.Issue(pkix.Name{CommonName: "store"})
	server := tests3.StartTLS(t, &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{identity.Certificate.Raw}, PrivateKey: identity.Key}}})
	options := optionsFor(server)
	options.Authorities = x509.NewCertPool()
	teststore.RequireAllFail(t, open(t, server.URL(""), options), "is not trusted; name a file with its authority in cluster.remote.ca.file")

	options.Authorities = authority.Client().RootCAs
	store := open(t, server.URL(""), options)
	require.NoError(t, teststore.Put(t.Context(), store, "object", teststore.Data(teststore.Large)))
	teststore.RequireObject(t, store, "object", teststore.Data(teststore.Large))

	options.Endpoint = strings.Replace(options.Endpoint, "https", "http", 1)
	_, err := open(t, server.URL(""), options).List(t.Context(), "")
	require.ErrorContains(t, err, "expects TLS")
}

func TestPassingFaultsAreRetriedAFewTimes(t *testing.T) {
	t.Parallel()
	data := teststore.Data(teststore.Large)
	for text, faults := range map[string]tests3.Faults{
		"is throttling": {Throttle: true}, "connection to http://127.0.0.1": {Down: true}, "ended after": {Short: true},
		"the store has failed": refusing(500, "InternalError", "Try again."),
	} {
		t.Run(text, func(t *testing.T) {
			t.Parallel()
			server, store := newBucket(t)
			server.Set(faults)
			dst := make([]byte, 1000)
			require.ErrorContains(t, store.ReadAt(t.Context(), "object", dst, 5), text)
			require.EqualValues(t, 4, server.Requests())

			faults.Only = first(2, http.MethodGet)
			server.Set(faults)
			require.NoError(t, store.ReadAt(t.Context(), "object", dst, 5))
			require.Equal(t, data[5:1005], dst)
			faults.Only = first(1, http.MethodGet)
			server.Set(faults)
			teststore.RequireObject(t, store, "object", data)
		})
	}
}

func TestThrottledUploadsAreRetried(t *testing.T) {
	t.Parallel()
	server, store := newBucket(t)
	// The first large upload is preceded by the trial of a trailer.
	for _, size := range []int{10, teststore.Large, teststore.Large + 1} {
		server.Set(tests3.Faults{Throttle: true, Only: first(2, http.MethodPut)})
		require.NoError(t, teststore.Put(t.Context(), store, "new", teststore.Data(size)))
		teststore.RequireObject(t, store, "new", teststore.Data(size))
	}
}

func TestAStreamedUploadIsNotRepeatedWithoutItsBeginning(t *testing.T) {
	t.Parallel()
	server, store := newBucket(t)
	server.Set(tests3.Faults{LoseAnswers: true, Only: func(r *http.Request) bool { return r.ContentLength >= teststore.Large }})
	body := bytes.NewReader(teststore.Data(2 * teststore.Large))
	require.ErrorContains(t, store.Put(t.Context(), "new", teststore.Large, body), "connection")
	require.Equal(t, teststore.Large, body.Len())
}

func TestCreateKnowsItsOwnObjectAfterALostAnswer(t *testing.T) {
	t.Parallel()
	server, store := newBucket(t)
	server.Set(tests3.Faults{LoseAnswers: true, Only: first(1, http.MethodPut)})
	require.NoError(t, store.Create(t.Context(), "mine", []byte("mine")))

	server.Set(tests3.Faults{Only: first(1, http.MethodPut), Handler: func(http.ResponseWriter, *http.Request, http.HandlerFunc) {
		server.SetObject("theirs", []byte("else"))
		panic(http.ErrAbortHandler)
	}})
	require.ErrorIs(t, store.Create(t.Context(), "theirs", []byte("mine")), objectstore.ErrExists)
}

func TestCreateWithoutConditionalWrites(t *testing.T) {
	t.Parallel()
	server, store := newBucket(t)
	faults := refusing(501, "NotImplemented", "No conditions.")
	faults.Only = func(r *http.Request) bool { return r.Header.Get("If-None-Match") != "" }
	server.Set(faults)
	require.NoError(t, store.Create(t.Context(), "owner", []byte("first")))
	require.ErrorIs(t, store.Create(t.Context(), "owner", []byte("second")), objectstore.ErrExists)
	teststore.RequireObject(t, store, "owner", []byte("first"))
}

func TestAnswersWithOtherBytesThanAskedForAreRefused(t *testing.T) {
	t.Parallel()
	partial := func(contentRange string, size int) tests3.Faults {
		return answering(func(w http.ResponseWriter) {
			w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
			w.Header().Set("Content-Range", contentRange)
			w.WriteHeader(http.StatusPartialContent)
			w.(http.Flusher).Flush() // The answer has no stated length.
			_, _ = w.Write(make([]byte, size))
		})
	}
	for text, faults := range map[string]tests3.Faults{
		"ignores ranges": {IgnoreRanges: true}, `"bytes 0-9/100"`: partial("bytes 0-9/100", 10), `"bytes 5-13/100"`: partial("bytes 5-13/100", 9),
		`"nonsense"`: partial("nonsense", 10), "ended after 9 bytes": partial("bytes 5-14/*", 9), "more than the 10 bytes": partial("bytes 5-14/100", 11),
	} {
		t.Run(text, func(t *testing.T) {
			t.Parallel()
			server, store := newBucket(t)
			server.Set(faults)
			err := store.ReadAt(t.Context(), "object", make([]byte, 10), 5)
			require.ErrorContains(t, err, text)
			require.NotErrorIs(t, err, objectstore.ErrWrongSize, "the object itself is sound")
		})
	}
}

func TestAStalledTransferIsGivenUp(t *testing.T) {
	t.Parallel()
	server, store := newBucket(t, func(o *objectstore.Options) { o.StallTimeout = 50 * time.Millisecond })
	server.Set(tests3.Faults{HangMidway: true})
	require.ErrorContains(t, store.ReadAt(t.Context(), "object", make([]byte, teststore.Large), 0), "no progress for 50ms")
	server.Set(tests3.Faults{Hang: true})
	teststore.RequireAllFail(t, store, "no progress for 50ms")
}

func TestACancelledCallReturnsWhileTheStoreHangs(t *testing.T) {
	t.Parallel()
	server, store := newBucket(t, func(o *objectstore.Options) { o.StallTimeout = time.Hour })
	ctx, cancel := context.WithCancel(t.Context())
	server.Set(tests3.Faults{Hang: true, Only: func(*http.Request) bool { cancel(); return true }})
	_, err := store.List(ctx, "")
	require.ErrorIs(t, err, context.Canceled)
}

// checking returns a server's way with the checksums of uploads.
func checking(trailers string, hasMD5 bool) func(http.ResponseWriter, *http.Request, http.HandlerFunc) {
	return func(w http.ResponseWriter, r *http.Request, sound http.HandlerFunc) {
		switch hasTrailer := r.Header.Get("X-Amz-Trailer") != ""; {
		case hasTrailer && trailers == "refused":
			tests3.Refuse(w, http.StatusBadRequest, "InvalidArgument", "The payload's encoding is unknown.")
			return
		case hasTrailer && trailers == "ignored":
			data, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(append(data[:bytes.LastIndex(data, []byte("x-amz-checksum"))], "\r\n"...)))
			r.Header.Del("X-Amz-Trailer")
		case hasTrailer && trailers == "stored":
			r.Header.Del("X-Amz-Trailer")
			r.Header.Del("X-Amz-Decoded-Content-Length")
			r.Header.Set("X-Amz-Content-Sha256", "UNSIGNED-PAYLOAD")
		}
		sound(editedAnswer{w, func(header http.Header) {
			if trailers != "repeated" {
				header.Del("X-Amz-Checksum-Crc32c")
			}
			if !hasMD5 { // So it is in a store that encrypts its objects.
				header.Set("ETag", `"0123456789abcdef0123456789abcdef"`)
			}
		}}, r)
	}
}

type editedAnswer struct {
	http.ResponseWriter
	edit func(http.Header)
}

func (w editedAnswer) WriteHeader(status int) {
	w.edit(w.Header())
	w.ResponseWriter.WriteHeader(status)
}

func TestEveryUploadIsChecked(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		trailers string
		hasMD5   bool
		requests int64
	}{{"repeated", false, 1}, {"checked", false, 1}, {"ignored", true, 1}, {"refused", true, 1}, {"stored", true, 1}, {"refused", false, 2}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			t.Parallel()
			server, store := newBucket(t)
			data := teststore.Data(teststore.Large)
			server.Set(tests3.Faults{Handler: checking(c.trailers, c.hasMD5)})
			require.NoError(t, teststore.Put(t.Context(), store, "first", data))
			before := server.Requests()
			require.NoError(t, teststore.Put(t.Context(), store, "second", data))
			require.Equal(t, c.requests, server.Requests()-before)
			teststore.RequireObject(t, store, "first", data)

			server.Set(tests3.Faults{Handler: checking(c.trailers, c.hasMD5), DamageUploads: true})
			for _, size := range []int{10, teststore.Large} {
				require.ErrorContains(t, teststore.Put(t.Context(), store, "damaged", data[:size]), "other bytes than were sent")
			}
			require.Equal(t, []string{"first", "object", "second"}, server.Keys(""))
		})
	}
}

type countingNetwork struct {
	loopback
	dials *atomic.Int64
}

func (n countingNetwork) Dial(ctx context.Context, address string) (net.Conn, error) {
	n.dials.Add(1)
	return n.loopback.Dial(ctx, address)
}

func TestConnectionsAreBoundedAndKept(t *testing.T) {
	t.Parallel()
	var dials atomic.Int64
	_, store := newBucket(t, func(o *objectstore.Options) { o.MaxRequests, o.Env.Network = 5, countingNetwork{dials: &dials} })
	for range 3 {
		var readers sync.WaitGroup
		for range 20 {
			readers.Go(func() {
				assert.NoError(t, store.ReadAt(t.Context(), "object", make([]byte, 5000), 1))
				assert.True(t, errors.Is(store.ReadAt(t.Context(), "missing", make([]byte, 1), 1), objectstore.ErrNotFound))
			})
		}
		readers.Wait()
	}
	require.LessOrEqual(t, dials.Load(), int64(5))
}

func TestCredentialsComeFromWhereTheAWSToolsLook(t *testing.T) {
	role := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"AccessKeyId": %q, "SecretAccessKey": "s", "Token": "t", "Expiration": "2999-01-01T00:00:00Z"}`, tests3.AccessKeyID)
	}))
	defer role.Close()
	file := filepath.Join(t.TempDir(), "credentials")
	require.NoError(t, os.WriteFile(file, []byte("[default]\naws_access_key_id="+tests3.AccessKeyID+"\naws_secret_access_key=s\n"), 0o600))
	for name, variables := range map[string]map[string]string{
		"nowhere":     {},
		"environment": {"AWS_ACCESS_KEY_ID": tests3.AccessKeyID, "AWS_SECRET_ACCESS_KEY": "s"},
		"file":        {"AWS_SHARED_CREDENTIALS_FILE": file},
		"role":        {"AWS_CONTAINER_CREDENTIALS_FULL_URI": role.URL},
	} {
		t.Run(name, func(t *testing.T) {
			for _, variable := range os.Environ() {
				if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
					t.Setenv(name, "")
				}
			}
			t.Setenv("HOME", t.TempDir())
			t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
			for name, value := range variables {
				t.Setenv(name, value)
			}
			var dials atomic.Int64
			_, store := newBucket(t, func(o *objectstore.Options) {
				o.AccessKeyID, o.SecretAccessKey, o.Env.Network = "", "", countingNetwork{dials: &dials}
			})
			if len(variables) > 0 {
				require.Equal(t, []string{"object"}, teststore.Names(t, store, ""))
				return
			}
			teststore.RequireAllFail(t, store, "there are no credentials for the store")
			require.Zero(t, dials.Load())
		})
	}
}
