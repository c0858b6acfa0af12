package preflight

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/vfs"
)

// checkDirsOutliveService refuses a data directory that systemd removes when the service stops,
// or that the machine empties when it boots. Kafka's example server.properties names such a directory.
func checkDirsOutliveService(files vfs.FS, node config.Node, environment []string) error {
	temporary := temporaryDirs(files, environment)
	for _, dir := range dataDirs(node) {
		for _, parent := range temporary {
			if relative, err := filepath.Rel(realPath(files, parent), realPath(files, dir)); err == nil && filepath.IsLocal(relative) {
				return fmt.Errorf("the data directory %s is in %s, which does not keep a service's files from one start to the next; "+
					"set log.dirs, and metadata.log.dir if it is given, to a directory that lasts, such as /var/lib/ikada", dir, parent)
			}
		}
	}
	return nil
}

// temporaryDirs returns the directories that do not outlast this process's systemd service, or nil if
// it is not one. A shell or a test runner that is a service passes its variables on to its children,
// so SYSTEMD_EXEC_PID must name this process or the script that started it. systemd before version
// 248 does not set that variable, and is recognised by the mount that PrivateTmp makes.
func temporaryDirs(files vfs.FS, environment []string) []string {
	variables := map[string]string{}
	for _, entry := range environment {
		name, value, _ := strings.Cut(entry, "=")
		variables[name] = value
	}
	pid, err := strconv.Atoi(variables["SYSTEMD_EXEC_PID"])
	switch {
	case pid == os.Getpid():
	case environment != nil && (err != nil || pid == os.Getppid()) && hasPrivateTmp(files):
	default:
		return nil
	}
	return append([]string{"/tmp", "/var/tmp"}, filepath.SplitList(variables["RUNTIME_DIRECTORY"])...)
}

// hasPrivateTmp says whether /tmp is a mount of the directory that systemd makes for one run of a service.
func hasPrivateTmp(files vfs.FS) bool {
	mounts, _ := files.ReadAll("/proc/self/mountinfo") // Only Linux has the file, and systemd.
	for line := range strings.Lines(string(mounts)) {
		const root, mountPoint = 3, 4
		if fields := strings.Fields(line); len(fields) > mountPoint && fields[mountPoint] == "/tmp" && strings.Contains(fields[root], "/systemd-private-") {
			return true
		}
	}
	return false
}

// realPath makes a path absolute, and resolves the symbolic links in the part of it that exists.
func realPath(files vfs.FS, path string) string {
	path, _ = filepath.Abs(path) // Without a working directory, the start fails on its own.
	if resolved, err := files.RealPath(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path && path != "" {
		return filepath.Join(realPath(files, parent), filepath.Base(path))
	}
	return path
}
