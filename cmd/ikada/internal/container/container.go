// Package container has the commands behind the scripts of the image for Kafka's place, and behind the Helm chart.
// docs/guides/containers.md describes what they do. They are hidden, because only those files call them.
package container

import (
	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/container/chart"
	"github.com/ikada-io/ikada/cmd/ikada/internal/container/launch"
	"github.com/ikada-io/ikada/cmd/ikada/internal/container/tools"
)

// Command is `ikada container`.
func Command() *cobra.Command {
	cmd := &cobra.Command{Use: "container", Short: "Commands for the images' scripts and the Helm chart", Hidden: true}
	cmd.AddCommand(launch.Command(), launch.Storage(), chart.Rack(), chart.Users())
	cmd.AddCommand(tools.Commands()...)
	return cmd
}
