package httpapi

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/tunnel"
	"github.com/ikada-io/ikada/internal/operations"
)

// fixedRights allows everything or nothing.
type fixedRights struct {
	Rights
	all bool
}

func (r fixedRights) Allows(tunnel.Principal, kmsg.ACLOperation, auth.Resource) bool { return r.all }

// serverWithList adds the route /list, which calls run with the length of the list in its body.
func serverWithList(run func(length int)) *server {
	s := newServer(Options{
		Cluster: emptyCluster{}, Gate: openGate{}, Rights: fixedRights{}, RefuseChanges: func() error { return nil }, Stale: func() string { return "" },
	})
	handle(s, route{method: http.MethodPost, path: "/list", id: "list", maxBody: maxPlanBytes},
		func(_ context.Context, _ *operations.Cluster, in *struct{ Body json.RawMessage }) (string, error) {
			run(strings.Count(string(in.Body), "0"))
			return "", nil
		})
	return s
}

func zeros(count int) io.Reader { return strings.NewReader("[" + strings.Repeat("0,", count-1) + "0]") }

func post(t *testing.T, s *server, path string, body io.Reader) *httptest.ResponseRecorder {
	request, response := httptest.NewRequestWithContext(t.Context(), http.MethodPost, Prefix+path, body), httptest.NewRecorder()
	request.Header.Set("Content-Type", "application/json")
	s.serve(response, request)
	return response
}

func TestValuesAreCountedOutsideStrings(t *testing.T) {
	for text, want := range map[string]int64{`1`: 1, `[1,2]`: 3, `{"a":[1],"b":{"c":2}}`: 5, `["[,{\",",1]`: 3, `["\\",1]`: 3, `["\`: 2} {
		require.Equal(t, want, countValues([]byte(text)), text)
	}
}

func TestOnlyAnAdministratorMaySendVeryManyValues(t *testing.T) {
	var got int
	s := serverWithList(func(length int) { got = length })
	refusal := post(t, s, "/list", zeros(waitingValuesOfUser))
	require.Equal(t, http.StatusRequestEntityTooLarge, refusal.Code)
	require.Contains(t, refusal.Body.String(), "500001 JSON values")
	for _, count := range []int{1, smallBody} {
		require.Equal(t, http.StatusOK, post(t, s, "/list", io.MultiReader(zeros(count))).Code, "its length is not announced")
		require.Equal(t, count, got)
	}
	s.Rights = fixedRights{all: true}
	require.Equal(t, http.StatusOK, post(t, s, "/list", zeros(waitingValuesOfUser)).Code)
	require.Equal(t, waitingValuesOfUser, got)
	require.Equal(t, http.StatusRequestEntityTooLarge, post(t, s, "/topics", zeros(defaultMaxBody)).Code)
	require.True(t, s.waitingBytes.taken.TryAcquire(waitingBytes) && s.waitingValues.taken.TryAcquire(waitingValues), "every reservation has ended")
}

func TestLargeBodiesShareBoundedMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s *server
		s = serverWithList(func(length int) {
			if length > 1 {
				require.True(t, s.waitingValues.taken.TryAcquire(waitingValues), "a request that has its slot holds no reservation")
			}
		})
		var unfinished []*io.PipeWriter
		for range waitingBytesOfUser / (maxPlanBytes + 1) {
			body, writer := io.Pipe()
			unfinished = append(unfinished, writer)
			go post(t, s, "/list", io.MultiReader(zeros(smallBody), body))
		}
		synctest.Wait()
		large := func() *httptest.ResponseRecorder { return post(t, s, "/list", io.MultiReader(zeros(smallBody))) }
		require.Contains(t, large().Body.String(), "busy with other large requests")
		require.Equal(t, http.StatusOK, post(t, s, "/list", zeros(1)).Code)
		for _, writer := range unfinished {
			writer.CloseWithError(io.ErrUnexpectedEOF)
		}
		require.Equal(t, http.StatusOK, large().Code)
		require.Contains(t, large().Body.String(), "busy with other large requests", "the values are all taken now")
	})
}

// huma compares each pair of the items that are arrays or objects, even where the schema wants numbers.
func TestNoSchemaAsksForUniqueItems(t *testing.T) {
	text, err := json.Marshal(Describe())
	require.NoError(t, err)
	require.Zero(t, strings.Count(string(text), "uniqueItems"))
}

func TestALongExpressionIsNotCompiled(t *testing.T) {
	response := post(t, serverWithList(nil), "/links/a/failover/preview", strings.NewReader(`{"topics": "`+strings.Repeat("a", 20_001)+`"}`))
	require.Equal(t, http.StatusUnprocessableEntity, response.Code)
}

// stalledWriter calls onWrite in the place of a reader that takes its time.
type stalledWriter struct {
	*httptest.ResponseRecorder
	onWrite func()
}

func (w stalledWriter) Write(data []byte) (int, error) {
	w.onWrite()
	return w.ResponseRecorder.Write(data)
}

func TestReadersOfTheDescriptionTakeNoMemoryFromUsers(t *testing.T) {
	s := newServer(Options{})
	response := stalledWriter{httptest.NewRecorder(), func() { require.Zero(t, s.unsent.total) }}
	s.serve(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, Prefix+"/openapi.json", http.NoBody))
	require.Greater(t, response.Body.Len(), smallResponse)
	require.Equal(t, "same-origin", response.Header().Get("Cross-Origin-Resource-Policy"))
}

func gateOf(principal string) Gate {
	return openGate{caller: Caller{Principal: tunnel.Principal{Principal: principal}}}
}

func TestOneUserCannotFillTheMemoryForBodies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serverWithList(func(int) {})
		s.Gate = gateOf("User:script")
		for range 4 {
			body, writer := io.Pipe()
			defer writer.Close()
			go post(t, s, "/list", io.MultiReader(zeros(smallBody), body))
		}
		synctest.Wait()
		s.Gate = gateOf("User:admin")
		began := time.Now()
		require.Equal(t, http.StatusOK, post(t, s, "/list", io.MultiReader(zeros(smallBody))).Code)
		require.Zero(t, time.Since(began))
	})
}
