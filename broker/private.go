package broker

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/logdirs"
	"github.com/ikada-io/ikada/broker/internal/metaprops"
	"github.com/ikada-io/ikada/internal/vfs"
)

// makeDataPrivate closes the broker's own files to other users. New files are created that way,
// but those from a copy, a restore or an earlier release may be readable by everyone.
func (s *server) makeDataPrivate() {
	if !s.usesOSFiles {
		return
	}
	node := s.layout.Node()
	paths := slices.Concat(s.logs.OwnPaths(), metaprops.Paths(node.LogDirs), logdirs.Paths(node.LogDirs))
	// Stores that were corrupt or replaced are kept beside the present one, under its name and a suffix.
	parent, name := filepath.Dir(node.MetadataDir), filepath.Base(node.MetadataDir)
	entries, failure := s.env.FS.List(parent)
	for _, entry := range entries {
		if entry.Name == name || strings.HasPrefix(entry.Name, name+".") {
			paths = append(paths, filepath.Join(parent, entry.Name))
		}
	}
	for _, path := range paths {
		failure = cmp.Or(failure, vfs.MakePrivate(path))
	}
	if failure != nil {
		s.log.Warn("other users may be able to read some of the data; make the broker's user its owner", zap.Error(failure))
	}
	for _, dir := range node.LogDirs {
		vfs.HideNames(dir)
	}
}
