package server

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/version"
)

// Version is `ikada version`.
func Version() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Show this binary's version and the cluster levels that it supports",
		Long: `Show this binary's version and the cluster levels that it supports.

JSON: {version, min_level, max_level, go, platform}.`,
		Example: "  ikada version -o json",
		Args:    cobra.NoArgs,
	}
	printer := output.AddTextFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		v := struct {
			Version  string `json:"version"`
			MinLevel int32  `json:"min_level"`
			MaxLevel int32  `json:"max_level"`
			Go       string `json:"go"`
			Platform string `json:"platform"`
		}{version.Build(), version.MinLevel, version.MaxLevel, runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
		return printer.PrintLines(v, []string{fmt.Sprintf("ikada %s (cluster levels %d to %d, %s, %s)", v.Version, v.MinLevel, v.MaxLevel, v.Go, v.Platform)})
	}
	return cmd
}
