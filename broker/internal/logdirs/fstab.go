package logdirs

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/ikada-io/ikada/internal/vfs"
)

const fstabPath = "/etc/fstab"

// checkIsMounted fails if the machine's table of file systems shows a new directory to be under a bare
// mount point. That is the only evidence there is when none of a broker's disks is mounted.
func (l *Layout) checkIsMounted(d *dir) error {
	files := l.options.Env.FS
	table, err := files.ReadAll(fstabPath)
	if err != nil || d.mount.Point == "" {
		return nil
	}
	_, path := vfs.Resolve(files, d.path)
	for line := range strings.Lines(string(table)) {
		fields := strings.Fields(line)
		if len(fields) < 2 || strings.HasPrefix(fields[0], "#") || !filepath.IsAbs(fields[1]) {
			continue
		}
		point := filepath.Clean(vfs.UnescapeMountPath(fields[1]))
		// Only a line that concerns this directory is resolved, since another may name a server that is down.
		if !vfs.IsWithin(d.path, point) && !vfs.IsWithin(path, point) {
			continue
		}
		if _, point = vfs.Resolve(files, point); vfs.IsWithin(path, point) && !vfs.IsWithin(d.mount.Point, point) {
			return fmt.Errorf("the data directory %s is empty, and the file system that %s lists for %s is not mounted; "+
				"mount it, or take that line out", d.configured, fstabPath, point)
		}
	}
	return nil
}
