package server

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/broker/preflight"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/raftfsm"
)

// Config is `ikada config`.
func Config() *cobra.Command {
	cmd := &cobra.Command{Use: "config", Short: "Check a broker's settings", Example: "  ikada config check server.properties"}
	cmd.AddCommand(configCheck())
	return cmd
}

func configCheck() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [server.properties]",
		Short: "Show the settings that 'ikada serve' would run with",
		Long: `Show the settings that 'ikada serve' would run with, given the same file, flags and
variables: each value and where it comes from, what is ignored, and what is refused.
The data directories and the files with secrets and certificates are read. Nothing is
bound or written, and no password or key is shown. The status is 1 if anything is refused.

Settings that were changed in a running cluster are not shown.

JSON: {valid, settings, ignored, notices, warnings, refused}. A setting is {name, value, secret, source},
with a null value for a secret. An ignored one is {name, source, reason}. The source is flag,
a variable's name, FILE:LINE, default, or derived for an address that follows from other settings.`,
		Example: `  ikada config check server.properties

  # With the defaults too
  ikada config check server.properties --all -o json`,
		Args: cobra.MaximumNArgs(1),
	}
	addShorthandFlags(cmd)
	sourcesOf := AddSources(cmd)
	all := cmd.Flags().Bool("all", false, "also list the settings that have their default value")
	printer := output.AddFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		sources, err := sourcesOf(args)
		if err != nil {
			return err
		}
		settings, report, refusal := config.Check(sources)
		if refusal == nil {
			options := preflight.Options{Env: env.OS(), RaftBackend: raftfsm.BoltBackend(), Settings: settings, Environment: sources.Environment}
			refusal = errors.Join(preflight.Check(options), preflight.CheckCredentials(options))
			for _, warning := range preflight.DirWarnings(options) {
				report.Notices = append(report.Notices, config.Notice{Warning: true, Text: warning})
			}
		}
		result := newCheckResult(report, refusal, *all)
		if printer.JSON() || len(result.Settings) > 0 {
			err = printer.Print(result, result.settingsTable(), result.ignoredTable())
		} else if len(result.Ignored) > 0 {
			err = printer.Print(result, result.ignoredTable())
		}
		if !printer.JSON() {
			for _, notice := range report.Notices {
				output.Report(cmd.ErrOrStderr(), errors.New(noticeLabels[notice.Warning]+notice.Text))
			}
		}
		return errors.Join(err, refusal)
	}
	return cmd
}

var noticeLabels = map[bool]string{false: "note: ", true: "warning: "}

type checkResult struct {
	Valid    bool             `json:"valid"`
	Settings []checkedSetting `json:"settings"`
	Ignored  []ignoredSetting `json:"ignored"`
	Notices  []string         `json:"notices"`
	Warnings []string         `json:"warnings"`
	Refused  []string         `json:"refused"`
}

type checkedSetting struct {
	Name   string  `json:"name"`
	Value  *string `json:"value"`
	Secret bool    `json:"secret"`
	Source string  `json:"source"`
}

type ignoredSetting struct {
	Name   string `json:"name"`
	Source string `json:"source"`
	Reason string `json:"reason"`
}

func newCheckResult(report config.Report, refusal error, all bool) checkResult {
	r := checkResult{refusal == nil, []checkedSetting{}, []ignoredSetting{}, []string{}, []string{}, []string{}}
	for _, s := range report.Settings {
		setting := checkedSetting{Name: s.Name, Secret: s.Secret, Source: s.Source}
		if !s.Secret {
			setting.Value = &s.Value
		}
		if all || s.Notable {
			r.Settings = append(r.Settings, setting)
		}
	}
	for _, ignored := range report.Ignored {
		r.Ignored = append(r.Ignored, ignoredSetting(ignored))
	}
	for _, notice := range report.Notices {
		if notice.Warning {
			r.Warnings = append(r.Warnings, notice.Text)
		} else {
			r.Notices = append(r.Notices, notice.Text)
		}
	}
	if refusal != nil {
		r.Refused = strings.Split(refusal.Error(), "\n")
	}
	return r
}

// settingsTable has the value last, since one long value would otherwise widen every row.
func (r checkResult) settingsTable() *output.Table {
	table := output.NewTable("SETTING", "SOURCE", "VALUE")
	for _, s := range r.Settings {
		if s.Secret {
			table.Add(s.Name, s.Source, "(secret)")
		} else {
			table.Add(s.Name, s.Source, s.Value)
		}
	}
	return table
}

func (r checkResult) ignoredTable() *output.Table {
	table := output.NewTable("IGNORED", "SOURCE", "REASON")
	for _, ignored := range r.Ignored {
		table.Add(ignored.Name, ignored.Source, ignored.Reason)
	}
	return table
}
