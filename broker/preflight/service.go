package preflight

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ikada-io/ikada/internal/config"
)

// checkDirsOutliveService refuses a data directory that systemd removes when the service stops,
// or that the machine empties when it boots. Kafka's stock file names such a directory.
func checkDirsOutliveService(node config.Node, environment []string) error {
	temporary := temporaryDirs(environment)
	for _, dir := range dataDirs(node) {
		for _, parent := range temporary {
			if relative, err := filepath.Rel(realPath(parent), realPath(dir)); err == nil && filepath.IsLocal(relative) {
				return fmt.Errorf("the data directory %s is in %s, which does not keep a service's files from one start to the next; "+
					"set log.dirs, and metadata.log.dir if it is given, to a directory that lasts, such as /var/lib/ikada", dir, parent)
			}
		}
	}
	return nil
}

// temporaryDirs is empty unless this process is a systemd service. A shell or a test runner that
// is one passes its variables on, so SYSTEMD_EXEC_PID must name this process or the script that
// started it. Before version 248 systemd sets no such variable, and PrivateTmp's mount tells.
func temporaryDirs(environment []string) []string {
	variables := map[string]string{}
	for _, entry := range environment {
		name, value, _ := strings.Cut(entry, "=")
		variables[name] = value
	}
	pid, err := strconv.Atoi(variables["SYSTEMD_EXEC_PID"])
	switch {
	case pid == os.Getpid():
	case environment != nil && (err != nil || pid == os.Getppid()) && hasPrivateTmp():
	default:
		return nil
	}
	return append([]string{"/tmp", "/var/tmp"}, filepath.SplitList(variables["RUNTIME_DIRECTORY"])...)
}

// hasPrivateTmp says whether /tmp is a mount of the directory that systemd makes for one run of a service.
func hasPrivateTmp() bool {
	mounts, _ := os.ReadFile("/proc/self/mountinfo") // Only Linux has the file, and systemd.
	for line := range strings.Lines(string(mounts)) {
		const root, mountPoint = 3, 4
		if fields := strings.Fields(line); len(fields) > mountPoint && fields[mountPoint] == "/tmp" && strings.Contains(fields[root], "/systemd-private-") {
			return true
		}
	}
	return false
}

// realPath is absolute, and follows the symbolic links in the part of the path that exists.
func realPath(path string) string {
	path, _ = filepath.Abs(path) // Without a working directory, the start fails on its own.
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path && path != "" {
		return filepath.Join(realPath(parent), filepath.Base(path))
	}
	return path
}
