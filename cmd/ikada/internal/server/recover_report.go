package server

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ikada-io/ikada/broker/recovery"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
)

// recoveryReport is the JSON output. Its field names are promises to scripts.
type recoveryReport struct {
	ClusterID  string   `json:"cluster_id"`
	Generation int32    `json:"generation"`
	Backup     string   `json:"backup,omitempty"`
	Term       uint64   `json:"term"`
	Version    uint64   `json:"metadata_version"`
	Time       *int64   `json:"timestamp_ms"`
	Broker     *int32   `json:"broker"`
	Brokers    []int32  `json:"broker_ids"`
	Topics     int      `json:"topic_count"`
	Partitions int      `json:"partition_count"`
	Strays     []string `json:"strays"`
	Warnings   []string `json:"warnings"`
	Executed   bool     `json:"executed"`
	Kept       string   `json:"old_metadata_dir,omitempty"`
}

func newRecoveryReport(request recovery.Request, outcome recovery.Outcome) recoveryReport {
	source, renewed := outcome.Source, outcome.Recovered.Image
	r := recoveryReport{
		ClusterID: renewed.Cluster().ID, Generation: renewed.Cluster().Epoch.Number, Backup: request.BackupFile,
		Term: source.Term, Version: source.Image.Version(), Broker: admin.Known(outcome.Broker), Brokers: []int32{},
		Partitions: renewed.PartitionCount(), Strays: append([]string{}, outcome.StrayDirs...), Executed: request.Execute, Kept: outcome.OldStoreDir,
		Warnings: []string{
			"Later changes to the metadata are undone. Older retention settings apply again, and may delete records.",
			"Topics and partitions created later are unknown. Their directories are kept, renamed *-stray.",
			"Records that only lost brokers hold are gone. Each partition goes on from the longest log that is left.",
			"A broker that joined later is not waited for, unless --added-brokers names it. If it returns late, its logs are set aside.",
		},
	}
	if !source.Time.IsZero() {
		r.Time = new(source.Time.UnixMilli())
	}
	for broker := range renewed.Brokers() {
		r.Brokers = append(r.Brokers, broker.ID)
	}
	for range renewed.Topics() {
		r.Topics++
	}
	if outcome.OwnIsNewer {
		r.Warnings = append(r.Warnings, "This broker's own metadata is newer than the backup. Without --backup, less is lost.")
	}
	return r
}

func (r recoveryReport) lines() []string {
	lines := []string{
		fmt.Sprintf("Cluster:   %s, to be in cluster epoch %d", r.ClusterID, r.Generation),
		fmt.Sprintf("Source:    %s", cmp.Or(r.Backup, "this broker's own metadata")),
		fmt.Sprintf("Position:  term %d, version %d, as of %s", r.Term, r.Version, cmp.Or(output.Time(r.Time), "an unknown time")),
		fmt.Sprintf("Contents:  %d topics, %d partitions, brokers %v", r.Topics, r.Partitions, r.Brokers),
		"", "What may be lost:",
	}
	for _, warning := range r.Warnings {
		lines = append(lines, "  - "+warning)
	}
	if len(r.Strays) > 0 {
		lines = append(lines, "", "To be renamed *-stray on this broker:")
		const shown = 20
		for _, dir := range r.Strays[:min(len(r.Strays), shown)] {
			lines = append(lines, "  "+dir)
		}
		if len(r.Strays) > shown {
			lines = append(lines, fmt.Sprintf("  and %d more, which -o json lists", len(r.Strays)-shown))
		}
	}
	if !r.Executed {
		return lines
	}
	lines = append(lines, "", "Recovered. Do not run this on another broker.")
	if r.Kept != "" {
		lines = append(lines, "The old metadata is kept in "+r.Kept+".")
	}
	first := "  1. Start this broker, and the others that survive."
	if r.Broker == nil {
		first = fmt.Sprintf("  1. Start this broker with the --id of the one that it replaces, out of %v; without --id\n"+
			"     it becomes a new broker. Start the others that survive.", r.Brokers)
	}
	return append(append(lines, strings.Split(first, "\n")...),
		"  2. For each lost broker, start an empty one with its --id and with this one in --join,",
		"     or run 'ikada broker remove ID --accept-loss'.",
		"Partitions stay offline until every broker is running or removed.")
}
