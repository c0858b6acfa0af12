package operations

import "sync"

// SideBySide calls ask for each of the targets at once, and returns the results in their order.
func SideBySide[Target, Result any](targets []Target, ask func(Target) Result) []Result {
	results := make([]Result, len(targets))
	var asking sync.WaitGroup
	for i, target := range targets {
		asking.Go(func() { results[i] = ask(target) })
	}
	asking.Wait()
	return results
}
