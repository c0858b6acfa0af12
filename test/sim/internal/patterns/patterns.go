// Package patterns chooses faults, scenarios and mutations by their names.
package patterns

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Select returns the names that match one of the patterns, which are regular expressions with commas between.
// Each must match some name, so that a misspelt one is noticed. The empty list selects all.
func Select(list string, names []string) ([]string, error) {
	matched := map[string]bool{}
	for pattern := range strings.SplitSeq(list, ",") {
		wanted, err := regexp.Compile(strings.TrimSpace(pattern))
		if err != nil {
			return nil, err
		}
		if wanted.String() == "" && list != "" || !slices.ContainsFunc(names, wanted.MatchString) {
			return nil, fmt.Errorf("no name matches %q; there are: %s", pattern, strings.Join(names, ", "))
		}
		for _, name := range names {
			matched[name] = matched[name] || wanted.MatchString(name)
		}
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !matched[name] }), nil
}
