package output

import (
	"fmt"
	"strings"
)

// Table is rows of cells under a header.
type Table struct {
	header string
	rows   []string
}

// NewTable starts a table with these column titles.
func NewTable(titles ...string) *Table {
	return &Table{header: strings.Join(titles, "\t") + "\n"}
}

// List returns a table of one column.
func List(title string, lines []string) *Table {
	table := NewTable(title)
	for _, line := range lines {
		table.Add(line)
	}
	return table
}

// Add appends a row. An empty cell shows as a dash, so that the columns can be split on spaces.
func (t *Table) Add(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		if texts[i] = Escape(cellText(cell)); texts[i] == "" {
			texts[i] = "-"
		}
	}
	t.rows = append(t.rows, strings.Join(texts, "\t")+"\n")
}

func cellText(cell any) string {
	switch cell := cell.(type) {
	case *int64:
		return optional(cell)
	case *int32:
		return optional(cell)
	case *string:
		return optional(cell)
	case []int32:
		return IDs(cell)
	}
	return fmt.Sprint(cell)
}

func optional[T any](value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(*value)
}
