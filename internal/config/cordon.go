package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// CordonedLogDirsKey is the name of the setting CordonedLogDirs.
const CordonedLogDirsKey = "cordoned.log.dirs"

// CordonedLogDirs lists the log directories that get no new replicas (KIP-1066).
var CordonedLogDirs = define(sectionThrottle, CordonedLogDirsKey, listOf(directory), "",
	"The directories of log.dirs that get no new replicas, and to which none can be moved. It is set for one broker, with absolute paths, and cannot name all of its directories.")

// CheckCordoned fails unless cordoned, which like logDirs has absolute paths, names only some of a
// broker's log directories. It tolerates the paths in stale, which may have left log.dirs since they
// were cordoned.
func CheckCordoned(cordoned, logDirs, stale []string) error {
	open := slices.Clone(logDirs)
	for _, path := range cordoned {
		switch clean := filepath.Clean(path); {
		case path == "*":
			open = nil
		case slices.Contains(logDirs, clean):
			open = slices.DeleteFunc(open, func(dir string) bool { return dir == clean })
		case !slices.Contains(stale, path):
			return fmt.Errorf("%s is not one of the log directories %s", quote(path), strings.Join(logDirs, ", "))
		}
	}
	if len(open) == 0 && len(cordoned) > 0 {
		return errors.New("it leaves no log directory for new replicas; to empty a whole broker, use 'ikada broker decommission'")
	}
	return nil
}

// checkStaticCordon is CheckCordoned for a broker's own settings, whose paths may be relative.
func (s *Settings) checkStaticCordon() error {
	absolute := func(paths []string) (result []string) {
		for _, path := range paths {
			if resolved, err := filepath.Abs(path); err == nil && path != "*" {
				path = resolved
			}
			result = append(result, path)
		}
		return result
	}
	if err := CheckCordoned(absolute(CordonedLogDirs.Get(s)), absolute(s.node.LogDirs), nil); err != nil {
		return fmt.Errorf("invalid setting %s: %w", s.cite(CordonedLogDirs.setting), err)
	}
	return nil
}
