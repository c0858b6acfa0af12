package link

import (
	"fmt"
	"slices"
	"time"
)

// findings is what a look at the source has found wrong, and what it has found that the link does not copy.
type findings struct {
	problems, leftOut []string
	// since is when the looks began to find problems.
	since time.Time
	// clashes names the source's topics that the link selects, but whose names are taken here.
	clashes []string
}

func (f *findings) problem(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); len(f.problems) == 0 || f.problems[len(f.problems)-1] != text {
		f.problems = append(f.problems, text)
	}
}

func (f *findings) leaveOut(format string, args ...any) {
	f.leftOut = append(f.leftOut, fmt.Sprintf(format, args...))
}

// replace takes newer findings in the place of f.
func (f *findings) replace(newer findings) {
	if newer.since = f.since; len(f.problems) == 0 {
		newer.since = time.Now()
	}
	*f = findings{problems: shorten(newer.problems), leftOut: shorten(newer.leftOut), since: newer.since}
}

// maxLines bounds a list of sentences for an operator.
const maxLines = 1000

// shorten sorts lines, drops repeated ones and counts those beyond maxLines. The result is never nil.
func shorten(lines []string) []string {
	lines = slices.Compact(slices.Sorted(slices.Values(lines)))
	if len(lines) > maxLines {
		lines = append(lines[:maxLines-1], fmt.Sprintf("… and %d more", len(lines)-maxLines+1))
	}
	return append([]string{}, lines...)
}
