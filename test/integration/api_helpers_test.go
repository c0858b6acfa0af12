package integration_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/stretchr/testify/require"
)

// apiClient calls one broker's JSON API, and holds every response against the OpenAPI description.
type apiClient struct {
	c  *cluster
	id int32
	// prepare adds credentials or other headers to each request.
	prepare func(*http.Request)
}

// api returns a client of a broker's JSON API. login is empty, or a user name and a password.
func (c *cluster) api(id int32, login ...string) apiClient {
	return apiClient{c, id, func(r *http.Request) {
		if login != nil {
			r.SetBasicAuth(login[0], login[1])
		}
	}}
}

// apiResponse is a response whose body has been read.
type apiResponse struct {
	Status int
	Header http.Header
	Body   []byte
}

// call sends a request such as "POST /topics". The body is JSON, or "" for none.
func (a apiClient) call(request, body string) apiResponse {
	a.c.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(testContext(a.c.t), method, a.c.site(a.id)+"/api/v1"+path, strings.NewReader(body))
	require.NoError(a.c.t, err)
	r.Header.Set("Content-Type", "application/json")
	a.prepare(r)
	response, err := httpClient().Do(r)
	require.NoError(a.c.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	require.NoError(a.c.t, err)
	result := apiResponse{response.StatusCode, response.Header, data}
	require.NoError(a.c.t, a.c.apiDescription(a.id).check(r, result), "%s: %.2000s", request, data)
	return result
}

// must is call for a request that must succeed.
func (a apiClient) must(request, body string) apiResponse {
	a.c.t.Helper()
	response := a.call(request, body)
	require.Less(a.c.t, response.Status, http.StatusMultipleChoices, "%s: %s", request, response.Body)
	return response
}

// refused is call for a request that must fail with the status. It returns the error's sentence.
func (a apiClient) refused(status int, request, body string) string {
	a.c.t.Helper()
	response := a.call(request, body)
	require.Equal(a.c.t, status, response.Status, "%s: %s", request, response.Body)
	var problem struct{ Detail string }
	require.NoError(a.c.t, json.Unmarshal(response.Body, &problem))
	return problem.Detail
}

// decoded returns the result of a request that must succeed.
func decoded[Result any](a apiClient, request, body string) (result Result) {
	a.c.t.Helper()
	require.NoError(a.c.t, json.NewDecoder(bytes.NewReader(a.must(request, body).Body)).Decode(&result))
	return result
}

// apiList is the result of a route that lists things.
type apiList[Item any] struct {
	Items    []Item
	Total    int
	Warnings []string
}
