package arguments

import (
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ikada-io/ikada/internal/homedir"
)

// pathName is what a usage line or a flag's help calls a path on this machine.
var pathName = regexp.MustCompile(`^\[?(FILE|DIR)\b`)

// expandHomeInFlag expands a leading ~ if the flag takes one path. The flags that stand for a
// broker's settings take lists, and are left to package config.
func expandHomeInFlag(flag *pflag.Flag, text string) (string, error) {
	if name, _ := pflag.UnquoteUsage(flag); !pathName.MatchString(name) || flag.Value.Type() != "string" {
		return text, nil
	}
	expanded, err := homedir.Expand(text)
	if err != nil && flag.Name == "password-file" {
		// The text may be the password, which an error from here would quote. Reading the file fails without doing so.
		return text, nil
	}
	return expanded, err
}

// expandHomeInArguments changes args in place, if the command's arguments are paths.
func expandHomeInArguments(cmd *cobra.Command, args []string) (err error) {
	if _, usage, _ := strings.Cut(cmd.Use, " "); !pathName.MatchString(usage) {
		return nil
	}
	for i := 0; i < len(args) && err == nil; i++ {
		args[i], err = homedir.Expand(args[i])
	}
	return err
}
