package admin

import "fmt"

// LogDir is one log directory of a broker.
type LogDir struct {
	ID   string `json:"id,omitempty"`
	Path string `json:"path"`
	// State is "online", "failed", "missing", "full" or "slow". Reason says why it is not "online".
	State  string `json:"state"`
	Reason string `json:"reason,omitempty"`
	// HoldsMetadata means that the broker's metadata store is in the directory, so that it cannot run without it.
	HoldsMetadata bool `json:"holdsMetadata,omitempty"`
	// ReserveSpent means that a full directory has no room even for the state of groups and transactions.
	ReserveSpent bool `json:"reserveSpent,omitempty"`
}

// ForgetDirCommand returns, in quotes, the command that gives up a broker's missing directory. other is
// one that the broker still has.
func ForgetDirCommand(missing, other string) string {
	return fmt.Sprintf("'ikada log forget-dir %s --data-dir %s'", missing, other)
}

// usableDir returns the path of a log directory that is not offline. A running broker always has one.
func (b Broker) usableDir() string {
	for _, dir := range b.LogDirs {
		if dir.State != "failed" && dir.State != "missing" {
			return dir.Path
		}
	}
	return "DIR"
}

// diskProblems lists what is wrong with a broker's log directories and with the logs in them.
func (b Broker) diskProblems() (problems []Problem) {
	for _, dir := range b.LogDirs {
		what := func(condition string) string {
			return fmt.Sprintf("the log directory %s of broker %d %s: %s", dir.Path, b.ID, condition, dir.Reason)
		}
		forget := ForgetDirCommand(dir.Path, b.usableDir())
		switch dir.State {
		case "failed":
			problems = append(problems, Problem{what("has failed, so its replicas are offline"), "repair or replace the disk, and restart the broker; " +
				"to go on without it for good, take it out of log.dirs and run " + forget + " on the broker's machine first"})
		case "missing":
			problems = append(problems, Problem{what("is missing, so its replicas are offline"), "mount its disk or name it in log.dirs again, and restart the broker; " +
				"if its data is gone for good, run " + forget + " on the broker's machine first"})
		case "full":
			full := what("is full")
			if dir.ReserveSpent {
				full += ", and has lost half of that reserve, so it cannot store the state of groups or transactions either"
			}
			problems = append(problems, Problem{full, "free some space, delete topics or lower their retention"})
		case "slow":
			problems = append(problems, Problem{what("is slow"), "check the disk, and what else is using it"})
		}
	}
	if b.UncreatedReplicas > 0 {
		problems = append(problems, Problem{
			fmt.Sprintf("broker %d could not create the logs of %d replica(s), which are offline: %s", b.ID, b.UncreatedReplicas, b.CreateFailure),
			"remove the cause, or delete the topic",
		})
	} else if b.CreateFailure != "" {
		problems = append(problems, Problem{
			fmt.Sprintf("broker %d has a replica that is offline because its log cannot be loaded: %s", b.ID, b.CreateFailure),
			"remove the cause, and after an I/O error restart the broker; or delete the topic",
		})
	}
	return problems
}
