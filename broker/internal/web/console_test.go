package web

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestABrowserKeepsOnlyTheFilesOfTheBuildThatItAskedFor(t *testing.T) {
	routes := http.NewServeMux()
	addConsole(routes)
	get := func(path string) *httptest.ResponseRecorder {
		response := httptest.NewRecorder()
		routes.ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, http.NoBody))
		require.Equal(t, http.StatusOK, response.Code, path)
		return response
	}
	document := get("/topics")
	assert.Equal(t, "no-cache", document.Header().Get("Cache-Control"))
	script := regexp.MustCompile(`static/[0-9a-f]{16}/main\.js`).FindString(document.Body.String())
	assert.Contains(t, get("/"+script).Header().Get("Cache-Control"), "immutable")
	assert.Equal(t, "no-cache", get("/static/0123456789abcdef/main.js").Header().Get("Cache-Control"))
}
