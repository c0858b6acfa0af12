package httpapi

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/internal/operations"
)

// ListQuery holds the query parameters that every list takes. It is exported so that huma sees it when it is embedded.
type ListQuery struct {
	Filter string `query:"filter" doc:"Keeps the items whose name contains this text, in any letter case."`
	Sort   string `query:"sort" doc:"The field to sort by, with a minus sign in front for descending order."`
	Skip   int    `query:"skip" minimum:"0" doc:"How many items to leave out at the start."`
	Limit  int    `query:"limit" minimum:"0" doc:"The most items to return. Without it, all are returned."`
}

// list is the response of every route that lists things.
type list[Item any] struct {
	Items    []Item   `json:"items"`
	Total    int      `json:"total" doc:"How many items match, before skip and limit."`
	Warnings []string `json:"warnings" doc:"What the broker could not find out."`
}

// orders has a comparison for each field by which a list can be sorted.
type orders[Item any] map[string]func(a, b Item) int

// by compares items by a value.
func by[Item any, Value cmp.Ordered](value func(Item) Value) func(a, b Item) int {
	return func(a, b Item) int { return cmp.Compare(value(a), value(b)) }
}

// byKnown compares items by a value that may be unknown, which counts as the smallest.
func byKnown[Item any, Value cmp.Ordered](value func(Item) *Value) func(a, b Item) int {
	return func(a, b Item) int {
		switch x, y := value(a), value(b); {
		case x != nil && y != nil:
			return cmp.Compare(*x, *y)
		case x != nil:
			return 1
		case y != nil:
			return -1
		}
		return 0
	}
}

// listOf filters items by name, sorts them and cuts out the part that was asked for. Items that compare as
// equal keep their order. Warnings that are nil are ignored.
func listOf[Item any](q ListQuery, items []Item, name func(Item) string, sortable orders[Item], warnings ...error) (list[Item], error) {
	wanted := strings.ToLower(strings.TrimSpace(q.Filter))
	items = slices.DeleteFunc(items, func(item Item) bool { return !strings.Contains(strings.ToLower(name(item)), wanted) })
	if field, descending := strings.CutPrefix(strings.TrimSpace(q.Sort), "-"); field != "" {
		compare, known := sortable[field]
		if !known {
			return list[Item]{}, operations.Invalid("this list cannot be sorted by %.100q, only by %s", field, strings.Join(slices.Sorted(maps.Keys(sortable)), ", "))
		}
		slices.SortStableFunc(items, func(a, b Item) int {
			if descending {
				a, b = b, a
			}
			return compare(a, b)
		})
	}
	result := list[Item]{Items: items[min(q.Skip, len(items)):], Total: len(items), Warnings: sentences(warnings...)}
	if q.Limit > 0 {
		result.Items = result.Items[:min(q.Limit, len(result.Items))]
	}
	return result, nil
}

// sentences puts the errors that are not nil into words, each once.
func sentences(errs ...error) (texts []string) {
	for _, err := range errs {
		if err != nil && !slices.Contains(texts, InWords(err)) {
			texts = append(texts, InWords(err))
		}
	}
	return texts
}

func mapped[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
