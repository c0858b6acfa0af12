package bundle

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/version"
)

// contents says what an archive holds. Its field names, and those of gap and result, are promises to scripts.
type contents struct {
	Files   []string `json:"files"`
	Missing []gap    `json:"missing"`
}

// gap is a file or a folder of the archive that is absent or incomplete.
type gap struct {
	File  string `json:"file"`
	Cause string `json:"cause"`
}

type result struct {
	File  string `json:"file"`
	Bytes int64  `json:"bytes"`
	contents
}

// manifest is the file that a reader opens first.
type manifest struct {
	Created  time.Time `json:"created"`
	Version  string    `json:"client_version"`
	Platform string    `json:"client_platform"`
	contents
}

// archive is a zip file that gets its name only once it is whole. It is safe for concurrent use.
type archive struct {
	path    string
	created time.Time
	// file is nil for standard output, which gets the archive from held once it is whole.
	file   *renameio.PendingFile
	held   bytes.Buffer
	stdout io.Writer

	mu  sync.Mutex
	zip *zip.Writer
	contents
	// err is the first failure to write.
	err error
}

// standardOutput is the path that stands for it.
const standardOutput = "-"

func createArchive(path string, stdout io.Writer, now time.Time) (*archive, error) {
	a := &archive{path: path, created: now, stdout: stdout, contents: contents{[]string{}, []gap{}}}
	if path == standardOutput {
		if output.IsTerminal(stdout) {
			return nil, errors.New("a bundle cannot go to a terminal; redirect it to a file, and run kubectl exec or docker exec without -t")
		}
		a.zip = zip.NewWriter(&a.held)
		return a, nil
	}
	if _, err := os.Lstat(path); err == nil {
		return nil, fmt.Errorf("%s exists; name a new file, such as %s", path, filepath.Join(filepath.Dir(path), "bundle-2.zip"))
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err // Its path is that of the temporary file.
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w; name another file, or - for standard output", path, err)
	}
	a.file, a.zip = file, zip.NewWriter(file)
	return a, nil
}

// discard removes the file, unless finish has succeeded.
func (a *archive) discard() {
	if a.file != nil {
		_ = a.file.Cleanup()
	}
}

// add writes a string as it is, and any other content as JSON. Everything in the archive passes through here.
func (a *archive) add(name string, content any) {
	var data bytes.Buffer
	var err error
	if text, isText := content.(string); isText {
		data.WriteString(text)
	} else {
		encoder := output.NewJSONEncoder(&data)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(content)
	}
	if err != nil {
		a.miss(name, err)
		return
	}
	clean := redact(data.Bytes())
	header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: a.created}
	header.SetMode(0o600)

	a.mu.Lock()
	defer a.mu.Unlock()
	entry, err := a.zip.CreateHeader(header)
	if err == nil {
		_, err = entry.Write(clean)
	}
	a.Files, a.err = append(a.Files, name), cmp.Or(a.err, err)
}

// miss notes why something is absent or incomplete.
func (a *archive) miss(name string, cause error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.Missing = append(a.Missing, gap{name, string(redact([]byte(strings.ReplaceAll(cause.Error(), "\n", "; "))))})
}

// finish adds the manifest, and gives the file its name. No other call may be under way.
func (a *archive) finish() (result, error) {
	slices.Sort(a.Files)
	slices.SortStableFunc(a.Missing, func(x, y gap) int { return strings.Compare(x.File, y.File) })
	a.add("manifest.json", manifest{a.created, version.Build(), runtime.GOOS + "/" + runtime.GOARCH, a.contents})
	var size int64
	err := cmp.Or(a.err, a.zip.Close())
	if err == nil {
		size, err = a.deliver()
	}
	if err != nil {
		return result{}, fmt.Errorf("cannot write %s: %w", a.path, err)
	}
	return result{a.path, size, a.contents}, nil
}

func (a *archive) deliver() (size int64, err error) {
	if a.file == nil {
		return a.held.WriteTo(a.stdout)
	}
	info, err := a.file.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), a.file.CloseAtomicallyReplace()
}
