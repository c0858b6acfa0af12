package vfs

import (
	"errors"
	"path/filepath"
	"strings"
	"syscall"
)

// Mount says on which mounted file system a path lies. The zero value means that this is not known.
type Mount struct {
	// Point is where the file system is mounted. Root is the directory of it that appears there, which is
	// "/" except for a bind mount, such as a container's volume.
	Point, Root string
	// FileSystem differs between two file systems that are mounted at the same point in turn.
	FileSystem string
}

// Resolve resolves the symbolic links in an absolute path, as far as it exists. It returns the part that
// exists, and the whole.
func Resolve(files FS, path string) (existing, whole string) {
	resolved, err := files.RealPath(path)
	if err == nil {
		return resolved, resolved
	}
	// The parent of a path on a disk that has failed or hangs may be on that disk too.
	if path == filepath.Dir(path) || errors.Is(err, syscall.EIO) {
		return path, path
	}
	existing, parent := Resolve(files, filepath.Dir(path))
	return existing, filepath.Join(parent, filepath.Base(path))
}

// IsWithin reports whether path is dir or lies below it. Both are clean and absolute.
func IsWithin(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// UnescapeMountPath decodes a path as /etc/fstab and the kernel's lists of mounts write it.
func UnescapeMountPath(field string) string {
	return strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace(field)
}
