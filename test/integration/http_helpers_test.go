package integration_test

import (
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"
)

// site returns the address of a broker's HTTP port, with its scheme.
func (c *cluster) site(id int32) string {
	if c.settings[id]["http.tls"] == "true" {
		return "https://" + c.settings[id]["http.listen"]
	}
	return "http://" + c.settings[id]["http.listen"]
}

func httpClient() *http.Client {
	return &http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: authority.Client()}}
}

// get requests a path from a broker's HTTP port. login is empty, or a user name and a password.
func (c *cluster) get(id int32, path string, login ...string) (status int, body string) {
	c.t.Helper()
	request, err := http.NewRequestWithContext(testContext(c.t), http.MethodGet, c.site(id)+path, http.NoBody)
	require.NoError(c.t, err)
	if login != nil {
		request.SetBasicAuth(login[0], login[1])
	}
	return c.do(request)
}

func (c *cluster) do(request *http.Request) (status int, body string) {
	c.t.Helper()
	response, err := httpClient().Do(request)
	require.NoError(c.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)
	return response.StatusCode, string(data)
}

func (c *cluster) mustGet(id int32, path string, login ...string) string {
	c.t.Helper()
	status, body := c.get(id, path, login...)
	require.Equal(c.t, http.StatusOK, status, "%s: %s", path, body)
	return body
}

// total adds up the series that start with prefix, over all running brokers.
func (c *cluster) total(prefix string) (sum float64) {
	c.t.Helper()
	for _, id := range c.running() {
		for line := range strings.Lines(c.mustGet(id, "/metrics")) {
			if strings.HasPrefix(line, prefix) {
				value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
				require.NoError(c.t, err)
				sum += value
			}
		}
	}
	return sum
}
