package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/version"
)

// levels, change and build are JSON output. Their field names are promises to scripts.
type levels struct {
	Level     int32    `json:"level"`
	Reachable int32    `json:"reachable_level"`
	Brokers   []build  `json:"brokers"`
	Changes   []change `json:"changes"`
}

type change struct {
	Level     int32  `json:"level"`
	Name      string `json:"name"`
	Automatic bool   `json:"automatic"`
	Summary   string `json:"summary"`
}

type build struct {
	ID       int32  `json:"id"`
	State    string `json:"state"`
	Build    string `json:"build"`
	MinLevel int32  `json:"min_level"`
	MaxLevel int32  `json:"max_level"`
}

func upgradeCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "upgrade",
		Short: "Show the brokers' builds, and raise the cluster's level once all are new",
		Example: `  ikada cluster upgrade status
  ikada cluster upgrade finalize`,
	}
	cmd.AddCommand(upgradeStatusCommand(cluster), finalizeCommand(cluster))
	return cmd
}

func upgradeStatusCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the level in force, each broker's build, and what finalizing will change",
		Long: `Show the level in force, the highest that all brokers support, and each broker's build and
levels. For a broker that is down, the command shows the build that it last ran.

Once any broker supports a higher level, the command also lists what finalizing will change. An
automatic change takes effect by itself. The others are features that are refused until then.

JSON: {level, reachable_level, brokers, changes}, where each broker is {id, state, build, min_level,
max_level}, and each change is {level, name, automatic, summary}.`,
		Example: "  ikada cluster upgrade status",
		Args:    cobra.NoArgs,
	}
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		s, err := c.Ikada.Status(ctx)
		if err != nil {
			return err
		}
		return printLevels(printer, s)
	})
	return cmd
}

func printLevels(printer output.Printer, s admin.Status) error {
	result, brokers := levels{Level: s.Level}, output.NewTable("BROKER", "STATE", "BUILD", "LEVELS")
	highest := s.Level
	for i, b := range s.Brokers {
		highest = max(highest, b.MaxLevel)
		if i == 0 || b.MaxLevel < result.Reachable {
			result.Reachable = b.MaxLevel
		}
		result.Brokers = append(result.Brokers, build{b.ID, b.State, b.Build, b.MinLevel, b.MaxLevel})
		brokers.Add(b.ID, b.State, b.Build, fmt.Sprintf("%d-%d", b.MinLevel, b.MaxLevel))
	}
	summary := output.NewTable("LEVEL", "REACHABLE")
	summary.Add(result.Level, result.Reachable)
	result.Changes = changesBetween(s.Level, highest)
	changes := output.NewTable("CHANGE", "LEVEL", "AUTOMATIC", "AFTER FINALIZING")
	for _, c := range result.Changes {
		changes.Add(c.Name, c.Level, map[bool]string{true: "yes", false: "no"}[c.Automatic], c.Summary)
	}
	return printer.Print(result, summary, brokers, changes)
}

// changesBetween adds an entry if a level is newer than this program, so that the list never looks complete
// when it is not.
func changesBetween(from, to int32) []change {
	changes := []change{}
	for _, c := range version.ChangesBetween(from, to) {
		changes = append(changes, change(c))
	}
	if known := max(from, version.MaxLevel); to > known {
		changes = append(changes, change{to, "unknown", true, fmt.Sprintf("This program knows no level above %d. Run the brokers' newer build to see the rest.", version.MaxLevel)})
	}
	return changes
}

func finalizeCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "finalize",
		Short: "Raise the cluster's level, after which older binaries cannot run in it",
		Long: `Raise the cluster's level to the highest that any of its brokers supports, which switches on
that level's features. The command is refused while any broker, even one that is down, does
not support that level. It cannot be undone: a binary that does not support the level then
refuses to join the cluster or open its data.

JSON: as in 'ikada cluster upgrade status'.`,
		Example: `  ikada cluster upgrade finalize
  ikada cluster upgrade finalize --level 2`,
		Args: cobra.NoArgs,
	}
	level := cmd.Flags().Int32("level", 0, "go only as far as this `LEVEL`")
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		if cmd.Flags().Changed("level") && *level < 1 {
			return errors.New("--level must be 1 or more")
		}
		inForce, err := c.Ikada.Finalize(ctx, *level)
		if err != nil {
			return err
		}
		s, err := c.Ikada.Status(ctx)
		if err != nil {
			return fmt.Errorf("the cluster is at level %d, but its brokers cannot be listed: %w", inForce, err)
		}
		s.Level = max(s.Level, inForce)
		output.Report(cmd.ErrOrStderr(), unfinishedUpgrade(*level, s.Level))
		return printLevels(printer, s)
	})
	return cmd
}

// unfinishedUpgrade returns a warning if finalizing without --level has left the cluster below this program's level.
// That happens when the new binary is installed but no broker has been restarted, and would otherwise look like success.
func unfinishedUpgrade(requested, inForce int32) error {
	if requested != 0 || inForce >= version.MaxLevel {
		return nil
	}
	return fmt.Errorf("warning: the cluster is at level %d, the highest that its brokers support; to reach level %d, "+
		"restart them with this binary ('ikada cluster roll'), and then finalize again", inForce, version.MaxLevel)
}
