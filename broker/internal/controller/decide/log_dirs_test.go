package decide

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

var oneDirMissing = []metadata.LogDir{{ID: "a", Path: "/a"}, {ID: "b", Path: "/b", State: metadata.LogDirMissing}}

func (f *fixture) reportLogDirs(id int32, report metadata.LogDirReport) {
	_, err := ReportLogDirs(f.Draft, ReportLogDirsRequest{f.process(id), report})
	require.NoError(f.t, err)
}

func (f *fixture) reportOffline(id int32, keys ...metadata.TopicIDPartition) {
	f.reportLogDirs(id, metadata.LogDirReport{LogDirs: oneDirMissing, Offline: keys})
}

// restartWithoutDir restarts and unfences a broker that has only the given logs.
func (f *fixture) restartWithoutDir(id int32, logsVersion uint64, logs ...metadata.TopicIDPartition) {
	request := f.request(id, nodeOf(id))
	request.Registration.Broker.LogDirs, request.Registration.Logs, request.Registration.LogsVersion = oneDirMissing, logs, logsVersion
	f.register(request)
	f.unfence(id)
}

func TestAnOfflineReplicaLeavesTheLeadAndTheISRAndCannotRejoin(t *testing.T) {
	f := newFixtureAt(t, version.LevelLogDirs, 3)
	key := f.partitionOn([]int32{1, 2, 3})
	f.reportOffline(1, key)
	require.Equal(t, "leader 2@1 isr [2 3] elr []", f.show(key))
	require.Equal(t, oneDirMissing, f.image.Broker(1).LogDirs)

	written := len(f.records)
	f.reportOffline(1, key)
	require.Len(t, f.records, written, "a repeat changes nothing")

	f.alterPartition(2, f.isrChange(key, 1, 2, 3))
	require.Equal(t, "leader 2@1 isr [2 3] elr []", f.show(key))

	f.reportOffline(3, key)
	require.Equal(t, "leader 2@2 isr [2] elr [3]", f.show(key), "the leader must forget what the follower has fetched")
	f.fence(2)
	require.Equal(t, "leader -1@3 isr [] elr [2 3]", f.show(key))
	f.reportOffline(3)
	require.Equal(t, "leader 3@4 isr [3] elr [2]", f.show(key))
}

func TestTheLastCompleteReplicaStaysEligibleWhileItsDirectoryIsAway(t *testing.T) {
	for outcome, whole := range map[string]bool{"leader 1@2 isr [1] elr []": true, "leader -1@1 isr [] elr []": false} {
		f := newFixtureAt(t, version.LevelLogDirs, 2)
		key := f.partitionOn([]int32{1, 2})
		f.alterPartition(1, f.isrChange(key, 1))
		for range 2 {
			f.restartWithoutDir(1, f.image.Partition(key).CreatedVersion)
			require.Equal(t, "leader -1@1 isr [] elr [1]", f.show(key))
			require.Empty(t, replicasToQuery(f.Draft, f.Settings(), f.image.Partition(key)), "the follower's shorter log must not win")
			require.False(t, NeedsUncleanElection(f.image, f.image.Partition(key)))
		}
		if whole {
			f.restart(1, false, key)
		} else {
			f.restart(1, false)
			require.Equal(t, []metadata.LastKnownReplica{{Broker: 1}}, f.image.Partition(key).LastKnownELR)
		}
		f.unfence(1)
		ElectLongestLogs(f.Draft, f.query(key, map[int32]metadata.LogEnd{1: {LastEpoch: -1}, 2: {LastEpoch: -1}}))
		require.Equal(t, outcome, f.show(key))
		require.Empty(t, f.image.Partition(key).OfflineReplicas)
	}
}

func TestWhichReplicasARegistrationWithAMissingDirectoryTakesOffline(t *testing.T) {
	const logsVersion = 10
	for name, c := range map[string]struct {
		partition     metadata.Partition
		held, offline bool
	}{
		"its log is there":               {metadata.Partition{ISR: []int32{1, 2}}, true, false},
		"in sync":                        {metadata.Partition{ISR: []int32{1, 2}}, false, true},
		"out of sync":                    {metadata.Partition{ISR: []int32{2}}, false, true},
		"created just before a crash":    {metadata.Partition{ISR: []int32{1, 2}, CreatedVersion: logsVersion + 1}, false, true},
		"created while it was down":      {metadata.Partition{ISR: []int32{2}, CreatedVersion: logsVersion + 1}, false, false},
		"being added":                    {metadata.Partition{ISR: []int32{2}, Reassignment: &metadata.Reassignment{Original: []int32{2}, Adding: []int32{1}}}, false, false},
		"its log could never be created": {metadata.Partition{ISR: []int32{2}, OfflineReplicas: []metadata.OfflineReplica{{Broker: 1, Uncreated: true}}}, false, false},
	} {
		f := newFixtureAt(t, version.LevelLogDirs, 2)
		p := c.partition
		p.Key, p.Replicas, p.Leader, p.MinISR = f.partitionOn([]int32{2, 1}), []int32{2, 1}, 2, 1
		f.write(metadata.Record{Partition: &p})
		if c.held {
			f.restartWithoutDir(1, logsVersion, p.Key)
		} else {
			f.restartWithoutDir(1, logsVersion)
		}
		require.Equal(t, c.offline, f.image.Partition(p.Key).IsOffline(1), name)
	}
}

func TestAnOfflineReplicaCanBeReassignedAndGivenUp(t *testing.T) {
	f := newFixtureAt(t, version.LevelLogDirs, 3)
	key, ref := f.partitionOn([]int32{1, 2, 3}), TopicPartition{Topic: "t"}
	f.reportOffline(3, key)
	_, err := ExecutePlan(f.Draft, ReassignRequest{Reassignments: []Reassignment{{Partition: ref, Target: []int32{1, 2}}}})
	require.NoError(t, err)
	require.Empty(t, f.image.Partition(key).OfflineReplicas)

	f.alterPartition(1, f.isrChange(key, 1))
	f.reportOffline(1, key)
	require.Equal(t, []int32{2}, UncleanElectionQueries(f.Draft, []TopicPartition{ref})[key].Brokers)
	queries := LogEndQueries{key: f.query(key, map[int32]metadata.LogEnd{2: {}})[0]}
	refusals, err := ElectLeaders(f.Draft, ElectionRequest{[]TopicPartition{ref}, true, queries})
	require.NoError(t, err)
	require.Nil(t, refusals[0])
	require.EqualValues(t, 2, f.image.Partition(key).Leader)
	require.Empty(t, f.image.Partition(key).ELR)
}

func TestLogDirsAreRecordedOnlyFromTheirLevel(t *testing.T) {
	f := newFixtureAt(t, version.LevelLogDirs-1, 1)
	_, err := ReportLogDirs(f.Draft, ReportLogDirsRequest{From: f.process(1)})
	require.ErrorIs(t, err, kerr.UnsupportedVersion)

	request := f.request(1, nodeOf(1))
	request.Registration.Broker.LogDirs = oneDirMissing
	_, err = Register(f.Draft, request)
	require.ErrorIs(t, err, kerr.UnsupportedVersion)
	request.Registration.Broker.LogDirs = oneDirMissing[:1]
	require.Empty(t, f.register(request).LogDirs)
}

func TestALogThatMayHaveBeenSupersededMustShowTheLastEpoch(t *testing.T) {
	twoMissing := append(slices.Clone(oneDirMissing), metadata.LogDir{ID: "c", Path: "/c", State: metadata.LogDirMissing})
	replacementFailed := []metadata.LogDir{{ID: "a", Path: "/a"}, {ID: "b2", Path: "/b", State: metadata.LogDirFailed}}
	for name, c := range map[string]struct {
		dirs             []metadata.LogDir
		offline, trusted bool
	}{
		"it had another log":       {oneDirMissing, false, false},
		"it waited for this log":   {oneDirMissing, true, true},
		"it waited for one of two": {twoMissing, true, false},
		"it waited for another":    {replacementFailed, true, false},
	} {
		f := newFixtureAt(t, version.LevelLogDirs, 1)
		p := *f.image.Partition(f.partitionOn([]int32{1}))
		p.LeaderEpoch = 5
		f.write(metadata.Record{Partition: &p})
		keys, report := []metadata.TopicIDPartition{p.Key}, metadata.LogDirReport{LogDirs: c.dirs}
		if c.offline {
			report.Offline = keys
		}
		f.reportLogDirs(1, report)
		request := f.request(1, nodeOf(1))
		request.Registration.LogsVersion, request.Registration.MaybeSuperseded = p.CreatedVersion, keys
		request.Registration.Broker.LogDirs = []metadata.LogDir{{ID: "a", Path: "/a"}, {ID: "b", Path: "/b"}}
		f.register(request)
		f.unfence(1)
		isLost := func(lastEpoch int32) bool {
			return f.query(p.Key, map[int32]metadata.LogEnd{1: {LastEpoch: lastEpoch, Offset: 9}})[0].completeLogsLost()
		}
		require.Equal(t, !c.trusted, isLost(4), name)
		require.False(t, isLost(5), name)
	}
	require.Nil(t, Registration{MaybeSuperseded: make([]metadata.TopicIDPartition, 1)}.ForLevel(version.LevelLogDirs-1).MaybeSuperseded)
}

func TestALogCountsAsCreatedIfTheBrokerCouldNotRecordThat(t *testing.T) {
	slowStore := metadata.LogDir{Path: "/a", State: metadata.LogDirSlow, HoldsMetadata: true}
	for name, c := range map[string]struct {
		report metadata.LogDirReport
		lost   bool
	}{
		"every disk worked":       {metadata.LogDirReport{}, false},
		"the store's own disk":    {metadata.LogDirReport{SlowMetadataDir: "/m"}, true},
		"one of two directories":  {metadata.LogDirReport{LogDirs: []metadata.LogDir{slowStore, {Path: "/b"}}}, true},
		"the only disk there was": {metadata.LogDirReport{LogDirs: []metadata.LogDir{slowStore}}, false},
	} {
		f := newFixtureAt(t, version.LevelLogDirs, 1)
		f.reportLogDirs(1, c.report)
		p := *f.image.Partition(f.partitionOn([]int32{1}))
		p.CreatedVersion = 10
		f.write(metadata.Record{Partition: &p})
		request := f.request(1, nodeOf(1))
		request.Registration.LogsVersion = 9
		f.register(request)
		f.unfence(1)
		require.Equal(t, c.lost, f.query(p.Key, map[int32]metadata.LogEnd{1: {LastEpoch: -1}})[0].completeLogsLost(), name)
	}
}

func TestALogInADirectoryThatReturnsIsNotTrustedIfItsSuccessorIsGone(t *testing.T) {
	dirs := func(b, c metadata.LogDirState, idOfC string) []metadata.LogDir {
		return []metadata.LogDir{{ID: "a", Path: "/a"}, {ID: "b", Path: "/b", State: b}, {ID: idOfC, Path: "/c", State: c}}
	}
	const online, missing = metadata.LogDirOnline, metadata.LogDirMissing
	for name, starts := range map[string][][]metadata.LogDir{
		"replaced":                    {dirs(missing, online, "new")},
		"missing, and then replaced":  {dirs(missing, missing, "c"), dirs(missing, online, "new")},
		"missing, and then given up":  {dirs(missing, missing, "c"), oneDirMissing},
		"restored from an older copy": {dirs(missing, online, "c")},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixtureAt(t, version.LevelLogDirs, 1)
			// The partition has had a log in /b until epoch 2, and has one in /c since. The other has stayed in /b.
			p := *f.image.Partition(f.partitionOn([]int32{1}))
			p.LeaderEpoch = 5
			other := p
			other.Key.Partition++
			f.write(metadata.Record{Partition: &p}, metadata.Record{Partition: &other})
			f.reportLogDirs(1, metadata.LogDirReport{LogDirs: dirs(missing, online, "c"), Offline: []metadata.TopicIDPartition{other.Key}})
			start := func(dirs []metadata.LogDir) {
				request := f.request(1, nodeOf(1))
				request.Registration.LogsVersion, request.Registration.Broker.LogDirs = p.CreatedVersion, dirs
				request.Registration.CleanEpoch = f.image.Broker(1).Epoch
				f.register(request)
				f.unfence(1)
			}
			for _, dirs := range starts {
				start(dirs)
			}
			start(dirs(online, online, "new"))
			require.Equal(t, metadata.NoBroker, f.image.Partition(p.Key).Leader)
			ElectLongestLogs(f.Draft, f.query(p.Key, map[int32]metadata.LogEnd{1: {LastEpoch: 2, Offset: 9}}))
			require.True(t, NeedsUncleanElection(f.image, f.image.Partition(p.Key)))

			ElectLongestLogs(f.Draft, f.query(other.Key, map[int32]metadata.LogEnd{1: {LastEpoch: 5, Offset: 9}}))
			require.EqualValues(t, 1, f.image.Partition(other.Key).Leader)
		})
	}
}

func TestANewNodeCreatesNoReplicaThatMayBeInItsOfflineDirectory(t *testing.T) {
	f := newFixtureAt(t, version.LevelLogDirs, 3)
	key := f.partitionOn([]int32{1, 2, 3})
	f.kill(1)
	request := f.request(1, "another node")
	request.Registration.Broker.LogDirs, request.Registration.LogsVersion = oneDirMissing, 0
	f.register(request)
	require.True(t, f.image.Partition(key).IsOffline(1))
}
