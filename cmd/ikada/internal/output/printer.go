package output

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
)

// Printer writes a command's result in the format that its -o flag names.
type Printer struct {
	cmd    *cobra.Command
	format *Choice
}

// AddFlag gives cmd the -o flag.
func AddFlag(cmd *cobra.Command) Printer {
	return Printer{cmd, AddChoice(cmd, "output", "o", "format of the result", "table", "json")}
}

// Print writes result as JSON, or else the tables that have rows, with a blank line between them.
func (p Printer) Print(result any, tables ...*Table) error {
	out := bufio.NewWriter(p.cmd.OutOrStdout())
	if p.format.value == "json" {
		encoder := NewJSONEncoder(out)
		encoder.SetIndent("", "  ")
		if err := encoder.Encode(result); err != nil {
			return err
		}
		return out.Flush()
	}
	var text strings.Builder
	for i, table := range tables {
		if i > 0 && len(table.rows) == 0 {
			continue
		}
		if i > 0 {
			text.WriteByte('\n')
		}
		text.WriteString(table.header + strings.Join(table.rows, ""))
	}
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(columns, text.String()); err != nil {
		return err
	}
	if err := columns.Flush(); err != nil {
		return err
	}
	return out.Flush()
}

// NewJSONEncoder leaves <, > and & as they are.
func NewJSONEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

// Table is rows of cells under a header.
type Table struct {
	header string
	rows   []string
}

// NewTable starts a table with these column titles.
func NewTable(titles ...string) *Table {
	return &Table{header: strings.Join(titles, "\t") + "\n"}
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
		return strings.ReplaceAll(strings.Trim(fmt.Sprint(cell), "[]"), " ", ",")
	}
	return fmt.Sprint(cell)
}

func optional[T any](value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(*value)
}

// PrintDeleted lists the names of what a command has deleted.
func (p Printer) PrintDeleted(names []string) error {
	type deleted struct {
		Name string `json:"name"`
	}
	result, table := []deleted{}, NewTable("DELETED")
	for _, name := range slices.Sorted(slices.Values(names)) {
		result = append(result, deleted{name})
		table.Add(name)
	}
	return p.Print(result, table)
}
