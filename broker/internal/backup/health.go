package backup

import (
	"cmp"
	"fmt"
	"time"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/metadata"
)

const seeStatus = "see 'ikada backup status', and 'When the backup has a problem' in docs/guides/backup.md"

// problems collects what is wrong.
type problems []admin.Problem

func (p *problems) add(advice, format string, args ...any) {
	*p = append(*p, admin.Problem{What: fmt.Sprintf(format, args...), Advice: advice})
}

// Problems lists what this broker knows to be wrong with the backup, for the cluster's health. What all brokers know
// has the same text on each. It waits for no disk and for no other machine.
func (s *Service) Problems() []admin.Problem {
	var found problems
	image := s.Cluster.Image()
	s.addStoreProblems(&found, image)
	s.addWriterProblems(&found, image)
	work := s.Remote.Status()
	if work.Failing > 0 {
		found.add("mend the cause; the work is tried again by itself", "on broker %d, the work with the object store fails for %d partition(s), such as %s", s.Self.ID, work.Failing, work.Failure)
	}
	if work.ReadFailure != "" {
		found.add("mend the cause; 'ikada backup verify' finds missing and damaged objects", "broker %d cannot read from the object store: %s", s.Self.ID, work.ReadFailure)
	}
	if work.Lag > s.Remote.Interval() {
		found.add("check the store's speed, the network and remote.log.manager.copy.max.bytes.per.second; "+seeStatus,
			"the backup of %s lags by more than cluster.remote.interval.ms (%s)", work.Slowest, s.Remote.Interval())
	}
	var restoring []string
	for _, topic := range restoringTopics(image) {
		restoring = append(restoring, topic.Topic)
	}
	if len(restoring) > 0 {
		found.add("wait for 'ikada cluster restore' to end; if it was interrupted, run the same command again, or delete the topics to give up",
			"%d topic(s) are being restored, and serve no clients yet: %s", len(restoring), firstOf(restoring))
	}
	return found
}

func (s *Service) addStoreProblems(found *problems, image *metadata.Image) {
	inForce, own := urlInForce(image), image.OwnStore()
	if inForce != "" && own.Conflict != "" {
		advice := "stop the copy and delete the snapshots that it wrote, or name another, empty place in cluster.remote.url"
		if own.Conflict == metadata.RecoveredWithoutRecords {
			advice = "to get the records back, run 'ikada cluster restore' on a new cluster; to go on without them, name another, empty place in cluster.remote.url"
		}
		found.add(advice, "nothing is backed up to %s, because %s", own.URL, own.Conflict)
	}
	if own != nil && len(own.Damaged) > 0 {
		var names []string
		for _, key := range own.Damaged {
			name := "deleted topic " + key.Topic.String()
			if topic := image.Topic(key.Topic); topic != nil {
				name = topic.Name
			}
			names = append(names, fmt.Sprintf("%s-%d", name, key.Partition))
		}
		found.add("run 'ikada backup verify --repair'; "+seeStatus, "the last verification found missing or damaged objects of %s", firstOf(names))
	}
	if inForce == s.url {
		return
	}
	what := fmt.Sprintf("broker %d names %s in cluster.remote.url, but the cluster backs up to %s", s.Self.ID, cmp.Or(s.url, "no store"), cmp.Or(inForce, "none"))
	if err := checkLevel(image); err != nil {
		found.add(err.Error(), "%s", what)
	} else if obstacle := s.claimer.obstacle.Load(); obstacle != nil && s.isController() {
		found.add("mend the cause; the controller tries again by itself", "%s: %s", what, *obstacle)
	} else {
		found.add("give every broker the same cluster.remote.url; "+seeStatus, "%s", what)
	}
}

func (s *Service) addWriterProblems(found *problems, image *metadata.Image) {
	w := s.writer.Load()
	if w == nil || !image.OwnStore().Writable() {
		return
	}
	status := w.currentStatus()
	switch lags := time.Since(status.completeAt) > s.Remote.Interval(); {
	case status.failure != nil:
		found.add("mend the cause; the controller tries again by itself", "the backup of the metadata fails on broker %d: %v", s.Self.ID, status.failure)
	case lags && len(status.missing) > 0:
		found.add("start the brokers that hold those partitions", "the backup lacks the newest offsets of some groups: %s", describeMissing(status.missing))
	case lags:
		found.add("check the store's speed and the network; "+seeStatus, "the backup of the metadata lags by more than cluster.remote.interval.ms (%s)", s.Remote.Interval())
	}
	if status.keys != nil && status.failure == nil {
		found.add("copy the key file to every broker", "%v", status.keys)
	}
	if status.loss != "" {
		found.add("check the rest of the store with 'ikada backup verify'; 'ikada backup now' ends this report", "%s", status.loss)
	}
}
