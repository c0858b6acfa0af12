package decide

import "slices"

// The slices in an Image are shared with its readers, so these helpers never change their arguments.

// filter returns a copy of the wanted values, or nil if there are none.
func filter[T any](values []T, wanted func(T) bool) []T {
	var kept []T
	for _, value := range values {
		if wanted(value) {
			kept = append(kept, value)
		}
	}
	return kept
}

// except returns a copy of the IDs that are not in unwanted, or nil if there are none.
func except(ids, unwanted []int32) []int32 {
	return filter(ids, func(id int32) bool { return !slices.Contains(unwanted, id) })
}

// without removes one ID. It returns ids itself if the ID is not in it.
func without(ids []int32, unwanted int32) []int32 {
	if !slices.Contains(ids, unwanted) {
		return ids
	}
	return filter(ids, func(id int32) bool { return id != unwanted })
}

// trueFirst is a comparison function that sorts true before false.
func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
