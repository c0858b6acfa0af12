// Package arguments refuses command lines that would be read as something other than what was
// meant: empty text, as an unset shell variable leaves it, and numbers that are not plain decimals.
// It works on the whole command tree, so a new flag is covered without further code.
package arguments

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// These annotations mark the exceptions.
const (
	emptyAllowed = "ikada-empty-allowed"
	blankAllowed = "ikada-blank-allowed"
)

// AllowEmpty marks a flag whose value is data, of which empty text is a valid case.
func AllowEmpty(cmd *cobra.Command, flag string) {
	cobra.CheckErr(cmd.Flags().SetAnnotation(flag, emptyAllowed, []string{"true"}))
}

// AllowBlank marks a flag whose value may be white space, though not empty.
func AllowBlank(cmd *cobra.Command, flag string) {
	cobra.CheckErr(cmd.Flags().SetAnnotation(flag, blankAllowed, []string{"true"}))
}

// PassThrough marks a command whose arguments belong to another program, and so may be empty.
func PassThrough(cmd *cobra.Command) {
	cmd.Annotations = map[string]string{emptyAllowed: "true"}
}

// Guard adds the checks to cmd and to every command below it.
func Guard(cmd *cobra.Command) {
	// The connection flags are the persistent ones. A later one replaces an earlier one, so that a
	// wrapper script can supply defaults.
	cmd.PersistentFlags().VisitAll(func(flag *pflag.Flag) { guardFlag(flag, true) })
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { guardFlag(flag, false) })
	if check := cmd.Args; check != nil && cmd.Annotations[emptyAllowed] == "" {
		cmd.Args = cobra.MatchAll(check, refuseEmptyArguments, expandHomeInArguments)
	}
	for _, sub := range cmd.Commands() {
		Guard(sub)
	}
}

func refuseEmptyArguments(cmd *cobra.Command, args []string) error {
	if at := slices.IndexFunc(args, blank); at >= 0 {
		return fmt.Errorf("argument %d is empty; usage: %s", at+1, cmd.UseLine())
	}
	return nil
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }

// guarded checks a flag's text before the flag's own parser gets it.
type guarded struct {
	pflag.Value
	flag       *pflag.Flag
	repeatable bool
	previous   string
}

func guardFlag(flag *pflag.Flag, repeatable bool) {
	if _, done := flag.Value.(*guarded); done {
		return
	}
	_, list := flag.Value.(pflag.SliceValue)
	if flag.DefValue == "[]" { // The help hides an empty default only for the types that it knows.
		flag.DefValue = ""
	}
	flag.Value = &guarded{Value: flag.Value, flag: flag, repeatable: repeatable || list}
}

func (g *guarded) Set(text string) error {
	if g.flag.Changed && !g.repeatable && text != g.previous {
		return fmt.Errorf("--%s takes one value, and is also given as %q", g.flag.Name, g.previous)
	}
	g.previous = text
	text, err := expandHomeInFlag(g.flag, text)
	if err != nil {
		return err
	}
	items := []string{text}
	if strings.HasSuffix(g.Type(), "Slice") {
		items = strings.Split(text, ",")
	}
	for i, item := range items {
		switch {
		case g.flag.Annotations[emptyAllowed] != nil, g.flag.Annotations[blankAllowed] != nil && item != "":
		case blank(text):
			return fmt.Errorf("--%s is empty; give it a value, or leave it out", g.flag.Name)
		case blank(item):
			return fmt.Errorf("item %d of --%s is empty", i+1, g.flag.Name)
		case integerType.MatchString(g.Type()):
			parts := decimal.FindStringSubmatch(strings.TrimSpace(item))
			if parts == nil {
				return fmt.Errorf("%q must be a whole number in digits, with no plus sign, separator or unit", item)
			}
			items[i] = parts[1] + parts[2]
		case g.Type() == "duration" && strings.HasSuffix(item, "d"): // Go's durations have no days, though our times ago do.
			if days, err := strconv.ParseUint(strings.TrimSuffix(item, "d"), 10, 16); err == nil {
				items[i] = fmt.Sprintf("%dh", 24*days)
			}
		}
	}
	return g.Value.Set(strings.Join(items, ","))
}

var (
	integerType = regexp.MustCompile(`^u?int\d*(Slice)?$`)
	// decimal leaves leading zeros out of its groups, since pflag would read 010 as octal. It has no
	// plus sign, because --partitions +3 reads as three more.
	decimal = regexp.MustCompile(`^(-?)0*(\d+)$`)
)
