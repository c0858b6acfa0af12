// Package output prints results as tables or JSON, and keeps other people's text from
// controlling the terminal.
package output

import (
	"bufio"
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

// AddTextFlag is AddFlag for a command whose result is no table.
func AddTextFlag(cmd *cobra.Command) Printer {
	return Printer{cmd, AddChoice(cmd, "output", "o", "format of the result", "text", "json")}
}

// JSON says whether that is the format.
func (p Printer) JSON() bool { return p.format.value == "json" }

// Print writes result as JSON, or else the tables that have rows, with a blank line between them.
func (p Printer) Print(result any, tables ...*Table) error {
	out := bufio.NewWriter(p.cmd.OutOrStdout())
	if p.JSON() {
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

// PrintLines writes result as JSON, or else the lines.
func (p Printer) PrintLines(result any, lines []string) error {
	if p.JSON() {
		return p.Print(result)
	}
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(Escape(line) + "\n")
	}
	_, err := io.WriteString(p.cmd.OutOrStdout(), text.String())
	return err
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
	if len(names) == 0 {
		return p.Print(result) // the header alone would read as success
	}
	return p.Print(result, table)
}
