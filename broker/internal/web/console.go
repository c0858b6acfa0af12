package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"
)

// assets are the console's files. They are the same on every cluster, and so need no login.
//
//go:embed static
var assets embed.FS

// contentPolicy lets only the console's own files run, whatever a name or a record holds.
const contentPolicy = "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self'; img-src 'self'; " +
	"form-action 'none'; frame-ancestors 'none'; base-uri 'none'; require-trusted-types-for 'script'"

// addConsole serves the console. Each script in static/pages has an address, at which the same document loads it.
func addConsole(routes *http.ServeMux) {
	routes.HandleFunc("GET /static/", func(w http.ResponseWriter, r *http.Request) { serveAsset(w, r, r.URL.Path[1:]) })
	document := func(w http.ResponseWriter, r *http.Request) { serveAsset(w, r, "static/index.html") }
	routes.HandleFunc("GET /{$}", document)
	scripts, _ := fs.Glob(assets, "static/pages/*.js") // It fails only for a bad pattern.
	for _, script := range scripts {
		routes.HandleFunc("GET /"+strings.TrimSuffix(path.Base(script), ".js"), document)
	}
}

// serveAsset has the browser check its copy each time, so that an upgrade never leaves it with old files.
func serveAsset(w http.ResponseWriter, r *http.Request, name string) {
	content, err := assets.ReadFile(name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Security-Policy", contentPolicy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Referrer-Policy", "same-origin")
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
