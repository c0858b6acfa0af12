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
}

// diskProblems lists what is wrong with a broker's log directories and with the logs in them.
func (b Broker) diskProblems() (problems []Problem) {
	for _, dir := range b.LogDirs {
		what := func(condition string) string {
			return fmt.Sprintf("the log directory %s of broker %d %s: %s", dir.Path, b.ID, condition, dir.Reason)
		}
		giveUp := fmt.Sprintf("if its data is gone for good, stop the broker and run 'ikada log forget-dir %s' on its machine", dir.Path)
		switch dir.State {
		case "failed":
			problems = append(problems, Problem{what("has failed, so its replicas are offline"), "repair or replace the disk, and restart the broker; " + giveUp})
		case "missing":
			problems = append(problems, Problem{what("is missing, so its replicas are offline"), "mount its disk, and restart the broker; " + giveUp})
		case "full":
			problems = append(problems, Problem{what("is full"), "free some space, delete topics or lower their retention"})
		case "slow":
			problems = append(problems, Problem{what("is slow"), "check the disk, and what else is using it"})
		}
	}
	if b.UncreatedReplicas > 0 {
		problems = append(problems, Problem{
			fmt.Sprintf("broker %d could not create the logs of %d replica(s), which are offline: %s", b.ID, b.UncreatedReplicas, b.CreateFailure),
			"remove the cause, or delete the topic",
		})
	}
	return problems
}
