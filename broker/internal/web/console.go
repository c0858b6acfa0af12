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
	"sync"
	"time"
)

// assets are the console's files. They are the same on every cluster, and so need no login.
//
//go:embed static
var assets embed.FS

// contentPolicy lets only the console's own files run, whatever a name or a record holds.
const contentPolicy = "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self'; img-src 'self'; " +
	"form-action 'none'; frame-ancestors 'none'; base-uri 'none'; require-trusted-types-for 'script'"

// assetsDigest is part of the addresses from which the document loads the other files. So a browser can keep those
// for good, and still never uses old ones after an upgrade.
var assetsDigest = sync.OnceValue(func() string {
	digest := sha256.New()
	_ = fs.WalkDir(assets, ".", func(name string, _ fs.DirEntry, _ error) error {
		content, _ := assets.ReadFile(name) // It fails only for a directory.
		fmt.Fprintf(digest, "%s %d %s", name, len(content), content)
		return nil
	})
	return fmt.Sprintf("%.8x", digest.Sum(nil))
})

// addConsole serves the console. Each script in static/pages has an address, at which the same document loads it.
func addConsole(routes *http.ServeMux) {
	routes.HandleFunc("GET /static/{digest}/{name...}", func(w http.ResponseWriter, r *http.Request) {
		content, err := assets.ReadFile("static/" + r.PathValue("name"))
		if err != nil {
			http.NotFound(w, r)
			return
		}
		// During an upgrade, a load balancer may bring the request of another build's document.
		serveAsset(w, r, r.PathValue("name"), content, r.PathValue("digest") == assetsDigest())
	})
	document := func(w http.ResponseWriter, r *http.Request) {
		content, _ := assets.ReadFile("static/index.html")
		serveAsset(w, r, "index.html", bytes.ReplaceAll(content, []byte("DIGEST"), []byte(assetsDigest())), false)
	}
	routes.HandleFunc("GET /{$}", document)
	routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "there is nothing at this address; the console is at /, and the JSON API under /api/v1", http.StatusNotFound)
	})
	scripts, _ := fs.Glob(assets, "static/pages/*.js") // It fails only for a bad pattern.
	for _, script := range scripts {
		routes.HandleFunc("GET /"+strings.TrimSuffix(path.Base(script), ".js"), document)
	}
}

func serveAsset(w http.ResponseWriter, r *http.Request, name string, content []byte, immutable bool) {
	w.Header().Set("Content-Security-Policy", contentPolicy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Referrer-Policy", "same-origin")
	w.Header().Set("Cache-Control", "no-cache")
	if immutable {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
