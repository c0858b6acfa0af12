// Package version names the build of Ikada in this program, and the cluster levels that it supports.
package version

import (
	"cmp"
	"runtime/debug"
)

const module = "github.com/ikada-io/ikada"

// release is set by the linker in `make dist`.
var release string

// Build is a tag, or else Go's pseudo-version of a commit. Ikada may be another program's dependency.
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
