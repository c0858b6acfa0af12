package httpapi

import (
	"context"
	"encoding/base64"
	"net/http"
	"time"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/backups"
)

const (
	backupTag = "Backup"
	// backupStatusWait keeps a silent broker from holding up the others' part of the status.
	backupStatusWait = 4 * time.Second
	// storeTimeout is for a request that waits for the object store.
	storeTimeout = time.Hour
	// servingStallTimeout is how long the response to a restore waits for one more partition to serve clients.
	servingStallTimeout = 10 * time.Second
	// maxFaultsBody has room for some 20,000 faults.
	maxFaultsBody = 8 << 20

	goesOn = "It goes on if the client goes away, and can be repeated."
)

type backupCursor struct {
	Cursor string `json:"cursor,omitempty" doc:"That of the last response. Without it, a verification starts."`
}

type backupPart struct {
	Partitions int                 `json:"partition_count" doc:"The counts and the faults are those of this part alone."`
	Segments   int64               `json:"segment_count"`
	Bytes      int64               `json:"bytes"`
	Faults     []admin.BackupFault `json:"faults"`
	Cursor     string              `json:"cursor,omitempty" doc:"Absent after the last part."`
}

type backupFaults struct {
	Faults []admin.BackupFault `json:"faults" minItems:"1" doc:"What a verification has found."`
}

type backupRepair struct {
	Faults   []admin.BackupFault `json:"faults" doc:"What is left, because no broker has those records any more."`
	Repaired []admin.BackupFault `json:"repaired"`
}

type topicsToRestore struct {
	Topics  string `json:"topics" minLength:"1" doc:"A regular expression for whole names, or a deleted topic's ID."`
	Deleted bool   `json:"deleted,omitempty" doc:"Prefers the last deleted topic of a name, or a copy that was set aside, to the live one."`
	Suffix  string `json:"suffix,omitempty" doc:"Is added to each topic's name."`
}

type restoration struct {
	TakenAt  int64                 `json:"taken_ms" doc:"When the backup's snapshot was taken."`
	Topics   []admin.RestoredTopic `json:"topics" doc:"A partition has the offsets from first to last, and none if last is below first."`
	Groups   int                   `json:"group_count" doc:"How many groups have offsets in them."`
	Notes    []string              `json:"notes"`
	Warnings []string              `json:"warnings" doc:"Says so if some partitions serve no clients yet."`
}

func (s *server) addBackupRoutes() {
	long := func(path, id, summary, description string) route {
		return route{
			method: http.MethodPost, path: path, id: id, tag: backupTag, summary: summary, description: description,
			timeout: storeTimeout, long: true, maxBody: maxFaultsBody,
		}
	}
	handle(s, route{method: http.MethodGet, path: "/backup", id: "getBackup", tag: backupTag, summary: "Show the backup's lag and problems, and the deleted topics"},
		func(ctx context.Context, c *operations.Cluster, _ *struct{}) (backups.Status, error) {
			ctx, cancel := context.WithTimeout(ctx, backupStatusWait)
			defer cancel()
			status, err := c.Ikada.BackupStatus(ctx)
			return backups.StatusOf(status, s.Stale() != ""), err
		})
	handle(s, long("/backup/now", "backUpNow", "Back up everything that has been committed, and wait for that", goesOn),
		func(ctx context.Context, c *operations.Cluster, _ *struct{}) (admin.BackupRun, error) {
			return backupRunner(ctx, c).BackUpNow()
		})
	handle(s, long("/backup/sweep", "sweepBackup", "Delete the objects that nothing needs, and the deleted topics whose time is up", goesOn),
		func(ctx context.Context, c *operations.Cluster, _ *struct{}) (admin.BackupRun, error) {
			return backupRunner(ctx, c).Sweep()
		})
	handle(s, long("/backup/verify", "verifyBackup", "Read a part of the backup back, and check it",
		"A part takes about 20 s. Repeat the request on any broker, with the cursor of its response, until there is none."), verifyBackup)
	handle(s, long("/backup/repair", "repairBackup", "Upload again what is missing or damaged, and check it", goesOn),
		func(ctx context.Context, c *operations.Cluster, in *struct{ Body backupFaults }) (backupRepair, error) {
			left, repaired, err := backupRunner(ctx, c).Repair(in.Body.Faults)
			return backupRepair{left, repaired}, err
		})
	handleWithoutFlags(s, long("/backup/restore", "restoreTopics", "Bring back topics from this cluster's own backup", goesOn), restoreTopics(false))
	handleWithoutFlags(s, long("/backup/restore/preview", "previewRestore", "Show what a restore would bring back",
		"The audit trail records this as a dry run, so a read-only port refuses it too."), restoreTopics(true))
}

func backupRunner(ctx context.Context, c *operations.Cluster) backups.Runner {
	return backups.Runner{Cluster: c, Patience: storeTimeout, Repeat: operations.RepeatWithin(ctx)}
}

func verifyBackup(ctx context.Context, c *operations.Cluster, in *struct{ Body backupCursor }) (backupPart, error) {
	cursor, err := base64.StdEncoding.DecodeString(in.Body.Cursor)
	if err != nil {
		return backupPart{}, operations.Invalid("the cursor is not one that a verification has returned")
	}
	page, err := c.Ikada.VerifyBackup(ctx, admin.BackupCheck{Cursor: cursor})
	return backupPart{page.Partitions, page.Segments, page.Bytes, page.Faults, base64.StdEncoding.EncodeToString(page.Cursor)}, err
}

// restoreTopics takes no URL, so that a request over HTTP cannot make a broker read a path or a bucket of its choice.
func restoreTopics(dryRun bool) func(context.Context, *operations.Cluster, *struct{ Body topicsToRestore }) (restoration, error) {
	return func(ctx context.Context, c *operations.Cluster, in *struct{ Body topicsToRestore }) (restoration, error) {
		store, err := backups.OwnStore(ctx, c)
		if err != nil {
			return restoration{}, err
		}
		runner := backupRunner(ctx, c)
		report, err := runner.Restore(admin.RestoreRequest{URL: store, Topics: in.Body.Topics, Deleted: in.Body.Deleted, Suffix: in.Body.Suffix, DryRun: dryRun})
		if err != nil {
			return restoration{}, err
		}
		result := restoration{TakenAt: report.TakenAt, Topics: report.Topics, Groups: report.Groups, Notes: operations.CutEach(backups.Notes(report))}
		if runner.Patience = servingStallTimeout; !dryRun {
			result.Warnings = sentences(runner.AwaitServing(report))
		}
		return result, nil
	}
}
