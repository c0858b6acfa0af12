package integration_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// description is the OpenAPI description that a broker serves, with a validator that is not the broker's own.
type description struct {
	Paths map[string]map[string]struct {
		Responses map[string]struct{ Content map[string]json.RawMessage }
	}
	routes *http.ServeMux

	mu       sync.Mutex
	compiler *jsonschema.Compiler
	// untried has the routes that have not yet succeeded in any test.
	untried map[string]bool
}

var (
	describedMu sync.Mutex
	described   *description
)

// apiDescription fetches the description once for all tests.
func (c *cluster) apiDescription(id int32) *description {
	describedMu.Lock()
	defer describedMu.Unlock()
	if described != nil {
		return described
	}
	text := c.mustGet(id, "/api/v1/openapi.json")
	d := &description{routes: http.NewServeMux(), compiler: jsonschema.NewCompiler(), untried: map[string]bool{}}
	require.NoError(c.t, json.Unmarshal([]byte(text), d))
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	require.NoError(c.t, err)
	require.NoError(c.t, d.compiler.AddResource("openapi.json", document))
	for path, methods := range d.Paths {
		for method := range methods {
			pattern := strings.ToUpper(method) + " /api/v1" + path
			d.routes.Handle(pattern, http.NotFoundHandler())
			d.untried[pattern] = true
		}
	}
	described = d
	return d
}

// check fails unless the description allows the response to the request.
func (d *description) check(request *http.Request, response apiResponse) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	location := "/components/schemas/ErrorModel"
	if response.Status < http.StatusBadRequest {
		_, pattern := d.routes.Handler(request)
		_, path, _ := strings.Cut(pattern, " /api/v1")
		method, status := strings.ToLower(request.Method), strconv.Itoa(response.Status)
		promised, found := d.Paths[path][method].Responses[status]
		if !found {
			return fmt.Errorf("the description has no status %s for this request", status)
		}
		delete(d.untried, pattern)
		if response.Header.Get("Content-Type") != "application/json" {
			if promised.Content["application/json"] != nil {
				return fmt.Errorf("the description promises JSON, and not %q", response.Header.Get("Content-Type"))
			}
			return nil
		}
		location = fmt.Sprintf("/paths/%s/%s/responses/%s/content/application~1json/schema", url.PathEscape(strings.ReplaceAll(path, "/", "~1")), method, status)
	}
	schema, err := d.compiler.Compile("openapi.json#" + location)
	if err != nil {
		return err
	}
	body, err := jsonschema.UnmarshalJSON(bytes.NewReader(response.Body))
	if err != nil {
		return err
	}
	return schema.Validate(body)
}

// everyRouteTried fails a run of all tests if the description has a route that none of them has seen succeed.
type everyRouteTried struct{ *testing.M }

func (m everyRouteTried) Run() int {
	code := m.M.Run()
	for _, selector := range []string{"test.run", "test.skip", "test.list"} {
		if flag.Lookup(selector).Value.String() != "" {
			return code
		}
	}
	if code == 0 && len(described.untried) > 0 {
		fmt.Println("no test holds these routes against the description:", strings.Join(slices.Sorted(maps.Keys(described.untried)), ", "))
		return 1
	}
	return code
}

func TestTheAPINamesWhatIsWrongWithARequest(t *testing.T) {
	t.Parallel()
	api := newCluster(t, 1).api(1)
	assert.Contains(t, string(api.must("GET /session", "").Body), `"read_only":null`)
	assert.Contains(t, api.refused(http.StatusNotFound, "GET /nothing", ""), "openapi.json lists what it has")
	assert.Contains(t, api.refused(http.StatusMethodNotAllowed, "PATCH /session", ""), "the API has no PATCH /api/v1/session")
	assert.Contains(t, api.refused(http.StatusUnprocessableEntity, "GET /session?colour=red", ""), "colour")
}

func TestTheAPIDoesNotSendItsUserToTheCommandLineForAList(t *testing.T) {
	t.Parallel()
	api := newSecureCluster(t, 1, "SASL_PLAINTEXT").api(1, "admin", passwordOf("admin"))
	acl := "principal=User:a&permission=allow&operation=read&resource_type=topic&pattern_type=literal&name=a&host=*"
	for _, request := range []string{"GET /topics/absent", "DELETE /quotas?user=absent", "DELETE /acls?" + acl} {
		require.NotContains(t, api.refused(http.StatusNotFound, request, ""), "ikada", request)
	}
}
