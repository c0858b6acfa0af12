// Package version names the build of Ikada in this program, and the cluster levels that it supports.
//
// A cluster level does the job of Kafka's metadata.version (KIP-778). Each binary supports a range
// of levels, and the cluster is at one level, which the operator raises after upgrading every broker.
// A new stored format or message is used only from the level that introduces it, so until then any
// broker can go back to the older binary.
package version

import (
	"cmp"
	"runtime/debug"
)

const module = "github.com/ikada-io/ikada"

// release is set by the linker in `make dist`.
var release string

// Build returns the release's tag, or else Go's pseudo-version of the commit. It also works when
// Ikada is a dependency of another program.
func Build() string {
	var found string
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module {
				found = m.Version
			}
		}
	}
	return cmp.Or(release, found, "(devel)")
}
