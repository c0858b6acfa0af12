//go:build sim

package scenario

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

// metadataScripts have a broker miss what the controller decided, or the controller change.
var metadataScripts = []script{
	{"topic-is-recreated-while-a-broker-is-down", usual.alsoUnsynced(), func(s *stage) {
		s.writeDoomed("a", "b", "c")
		s.stop(6)
		old := s.key.Topic
		s.deleteTopic()
		s.createTopic(nil)
		s.newProducer()
		s.write("x")
		s.require(s.Image().DeletedTopic(old) != nil, "the deletion was forgotten before broker 6 confirmed it")
		s.requireStored(6, 3, 0, 1, 2)
		s.boot(6)
		s.reaches(wholeISR)
		s.requireStored(6, 3, 0)
		s.require(!s.hasStray(6), "the old log was kept")
	}},
	{"directory-that-the-metadata-does-not-know-is-kept", usual.only(), func(s *stage) {
		s.write("a")
		_, err := s.parts(4).Logs().Create(storage.ID{TopicID: [16]byte{99}, Topic: "unknown"}, storage.Config{})
		s.succeed("create a log", err)
		s.stop(4)
		s.boot(4)
		s.until("the directory is set aside", func() bool { return s.hasStray(4) })
	}},
	{"copies-of-running-brokers-are-refused", usual.only(), func(s *stage) {
		s.write("a")
		for _, id := range []int32{s.controller(), 4} {
			original, clone := s.Machine(id).Process, s.Machine(id).Clone()
			s.until("the copy has given up", func() bool { return clone.Retired })
			s.require(s.Machine(id).Process == original && s.isLive(id), "the copy has displaced broker %d", id)
			s.stays(wholeISR, time.Second)
		}
	}},
	{"wiped-broker-waits-for-its-id-through-an-outage", usual.only(), func(s *stage) {
		s.write("a")
		s.keepDown(6, s.Machine(6).CutPower(0))
		s.disk(6).Format()
		s.start(6)
		s.until("the old node's session is in the way", func() bool { return s.Logged("another node holds this broker ID") > 0 })
		waiting := s.Machine(6).Process
		for _, id := range voters {
			s.keepDown(id, s.Machine(id).Kill())
		}
		time.Sleep(8 * time.Second)
		s.start(voters...)
		s.reaches(wholeISR)
		s.until("broker 6 is live", func() bool { return s.isLive(6) })
		s.require(s.Machine(6).Process == waiting, "broker 6 has given up")
	}},
	{"admin-request-is-repeated-after-a-change-of-controller", usual.only(), func(s *stage) {
		s.write("a")
		s.stop(4)
		s.boot(4)
		s.reaches("leader 5 isr [4 5 6] eligible []")
		first := s.controller()
		var release func()
		attempts := s.sent(peer.Controller, 6, topicName, func() { release = s.hold(peer.Controller, []int32{first}, []int32{6}) })
		answered := false
		go func() {
			s.elect(6, kadm.ElectPreferredReplica)
			answered = true
		}()
		s.reaches(wholeISR)
		s.keepDown(first, s.Machine(first).CutPower(0))
		s.until("the election is reported", func() bool { return answered })
		s.require(*attempts > 1, "broker 6 did not repeat the request")
		release()
		s.boot(first)
	}},
	{"deposed-controller-gets-a-snapshot-and-then-another-leader", snapshotting.only(), func(s *stage) {
		s.write("a")
		for attempt := 1; !s.deposeAndSendSnapshot(attempt); attempt++ {
			s.require(attempt < 8, "the deposed controller got no snapshot")
		}
	}},
}

// deposeAndSendSnapshot reports false if the deposed controller needs no snapshot. That is so if its successor
// has built its first append, which it repeats until it gets through, only after it has stored its first entries.
func (s *stage) deposeAndSendSnapshot(attempt int) bool {
	deposed := s.controller()
	parts := s.parts(deposed)
	nextImage := func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		before := parts.Image()
		return notify.Until(ctx, parts.Changed, func() bool { return parts.Image() != before }) == nil
	}
	// The controller is left with two entries that it can never commit: the barrier that follows one
	// change, and a second change. Its successor puts the first two entries of its term in their place.
	go func() { _ = s.configureThrough(deposed, "retention.ms", fmt.Sprint(111111110+attempt)) }()
	s.require(nextImage(), "broker %d commits nothing", deposed)
	heal := s.isolate(deposed)
	go func() { _ = s.configureThrough(deposed, "retention.ms", "222222222") }()
	sender := s.awaitControllerOtherThan(deposed)
	time.Sleep(8 * time.Second) // The new controller takes a snapshot and drops its log.
	stale, snapshot := parts.LastRaftIndex(), s.parts(sender).LastRaftIndex()
	s.require(stale == snapshot, "the deposed controller's log ends at %d, and the snapshot at %d", stale, snapshot)
	snapshots := s.sent(peer.Raft, sender, "SnapshotVersion", nil)
	heal()
	learned := nextImage()
	if *snapshots == 0 {
		return false
	}
	s.require(learned, "broker %d learns nothing from the snapshot", deposed)
	heal = s.isolate(sender)
	s.succeed("commit with the deposed controller's vote", s.configureThrough(s.awaitControllerOtherThan(sender), "retention.ms", "333333333"))
	heal()
	return true
}

// snapshotting has brokers that keep no Raft entry for longer than two seconds, and that are not fenced when
// they are cut off, since that would add an entry.
var snapshotting = setup{plan: func(p *world.Plan) { p.SnapshotEntries, p.Settings["broker.session.timeout.ms"] = 1, "60000" }}

func (s *stage) awaitControllerOtherThan(former int32) (id int32) {
	s.until("there is a new controller", func() bool {
		id = s.parts(4).ControllerID()
		return id != former && slices.Contains(voters, id)
	})
	return id
}

func (s *stage) hasStray(id int32) bool {
	entries, err := s.disk(id).FS.List(s.disk(id).Dir())
	s.succeed("list a log directory", err)
	return slices.ContainsFunc(entries, func(e vfs.Entry) bool { return strings.HasSuffix(e.Name, "-stray") })
}
