//go:build sim

package scenario

import (
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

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
		deposed := s.controller()
		heal := s.isolate(deposed)
		// The controller appends this to its log, and can never commit it.
		go func() { _ = s.configureThrough(deposed, "retention.ms", "123456789") }()
		var sender int32
		s.until("there is a new controller", func() bool {
			sender = s.parts(4).ControllerID()
			return sender != deposed && slices.Contains(voters, sender)
		})
		time.Sleep(3 * time.Second) // The new controller takes a snapshot, and drops its log.
		snapshots := s.sent(peer.Raft, sender, "SnapshotVersion", nil)
		parts := s.parts(deposed)
		heal()
		for before := parts.Image(); parts.Image() == before; {
			<-parts.Changed()
		}
		heal = s.isolate(sender)
		s.require(*snapshots > 0, "the deposed controller got no snapshot")
		installed := parts.Image().Version()
		s.until("the two other voters commit an entry", func() bool { return parts.Image().Version() > installed })
		heal()
	}},
}

// snapshotting has brokers that keep no Raft entry for longer than two seconds.
var snapshotting = setup{plan: func(p *world.Plan) { p.SnapshotEntries = 1 }}

func (s *stage) hasStray(id int32) bool {
	entries, err := s.disk(id).FS.List(s.disk(id).Dir())
	s.succeed("list a log directory", err)
	return slices.ContainsFunc(entries, func(e vfs.Entry) bool { return strings.HasSuffix(e.Name, "-stray") })
}
