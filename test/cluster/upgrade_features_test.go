//go:build history

package cluster_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/testrequest"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// A use is one way to use a new feature.
type use struct {
	// change is the name of the feature in `ikada cluster upgrade status`.
	change, how string
	try         func() error
	// logged is how the refusal begins in a broker's log, where a client may get or show no more than an error code.
	logged string
	// needsNewBroker means that the last release would have nothing to refuse, since it lacks the request.
	needsNewBroker bool
	// effect is run after try has succeeded, unless it is nil.
	effect func()
}

// uses lists the ways to use what the last release lacks. Each may depend on those before it.
func (u *upgraded) uses() []use {
	t, cli, second := u.t, commandLine{u.t, u.cluster}, u.cluster.Broker(1).MoreDataDirs[0]
	command := func(change, input string, args ...string) use {
		return use{change: change, how: strings.Join(args, " "), try: func() error { return cli.feed(input, args...) }}
	}
	line := func(change, args string) use { return command(change, "", strings.Fields(args)...) }
	request := func(change, logged string, r kmsg.Request) use {
		return use{change: change, how: kmsg.NameForKey(r.Key()), logged: logged, needsNewBroker: true, try: func() error { return u.request(r) }}
	}
	post := func(path, body string) use {
		return use{change: "http-changes", how: "POST " + path, try: func() error { return u.post(path, body) }}
	}
	plan := fmt.Sprintf(`{"version": 1, "partitions": [{"topic": "fixed", "partition": 0, "replicas": [1], "log_dirs": [%q]}]}`, u.otherDir("fixed"))

	return []use{
		post("/topics", `{"name": "posted"}`).then(u.shows("posted", "topic", "list")),
		post("/topics/fixed/records", `{"value": "posted"}`).then(u.shows("posted", "consume", "fixed")),

		request("share-groups", "share groups", &kmsg.ShareGroupHeartbeatRequest{GroupID: "jobs", MemberID: "a", SubscribedTopicNames: []string{"events"}}).
			then(u.shows(`"share"`, "group", "describe", "jobs")),
		request("share-groups", "", &kmsg.AlterShareGroupOffsetsRequest{GroupID: "idle", Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{
			{Topic: "events", Partitions: []kmsg.AlterShareGroupOffsetsRequestTopicPartition{{StartOffset: 7}}},
		}}).then(u.shows(`"committed_offset": 7`, "group", "describe", "idle")),
		request("streams-groups", "Streams groups", streamsJoin("counts", "events")).then(u.shows(`"streams"`, "group", "describe", "counts")),
		{change: "lag-history", how: "group describe", needsNewBroker: true, try: func() error { return cli.feed("", "group", "describe", u.group()) }},

		line("group-settings", "group config jobs share.delivery.count.limit=3").then(u.shows("share.delivery.count.limit", "group", "config", "jobs")),
		line("topic-settings", "topic config events max.decompressed.message.bytes=5000000"),
		line("topic-settings", "topic config events compression.zstd.level=9").then(u.shows("compression.zstd.level", "topic", "config", "events")),
		line("topic-settings", "topic create kept --config cleanup.policy="),
		line("topic-settings", "topic create dead --config errors.deadletterqueue.group.enable=true"),
		line("broker-settings", "cluster config max.connections.per.ip=5000").then(u.shows("5000", "cluster", "config")),
		line("broker-settings", "broker config 2 num.replica.fetchers=2").then(u.shows("num.replica.fetchers", "broker", "config", "2")),

		line("links", "link create standby --dry-run --source "+u.source.cluster.Bootstrap()),
		line("links", "link create standby --skip-acls --source "+u.source.cluster.Bootstrap()).then(func() {
			(&topic{t: t, cluster: u.cluster, name: u.source.name, partitions: 1}).reconnect().requireHolds(10)
		}),

		line("backup", "backup now"),
		line("backup", "backup verify"),
		line("backup", "backup sweep"),
		line("backup", "cluster restore --topics events --suffix .old file://"+u.store).then(func() {
			(&topic{t: t, cluster: u.cluster, name: "events.old", partitions: u.partitions}).reconnect().requireHolds(u.written)
		}),
		line("backup", "topic config fixed remote.backup.enable=false"),
		line("tiering", "topic create tiered --config remote.storage.enable=true --config local.retention.ms=1000"),
		line("tiering", "cluster config log.local.retention.ms=86400000"),

		line("group-acls", "acl allow --principal Group:payments --operation read --topic events").then(u.shows("Group:payments", "acl", "list")),
		command("old-passwords", "new-secret", "user", "set", shopUser, "--keep-old", "1h").then(func() {
			u.requireLogin(shopPassword)
			u.requireLogin("new-secret")
		}),
		line("more-quotas", "quota set --principal shop --request 50%"),
		line("more-quotas", "quota set --principal shop --mutations 10"),
		line("more-quotas", "quota set --ip 192.0.2.1 --connections 20").then(u.shows("192.0.2.1", "quota", "list")),

		command("directory-moves", plan, "reassign", "start", "-"),
		request("directory-moves", "moves between log directories", &kmsg.AlterReplicaLogDirsRequest{Dirs: []kmsg.AlterReplicaLogDirsRequestDir{
			{Dir: u.otherDir("fixed"), Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: "fixed", Partitions: []int32{0}}}},
		}}),
		line("directory-moves", "broker dirs move 1 events --to "+second).then(func() { require.DirExists(t, filepath.Join(second, "events-0")) }),
		line("directory-moves", "broker config 1 cordoned.log.dirs="+second),
		line("directory-moves", "broker dirs empty 1 "+second).then(func() { require.NoDirExists(t, filepath.Join(second, "events-0")) }),

		line("topic-repair", "topic repair events --partition 0"),
		line("audit-trail", "audit").then(u.shows("Group:payments", "audit")),
	}
}

func (u use) then(effect func()) use {
	u.effect = effect
	return u
}

func TestAnUpgradeRefusesEachNewFeatureUntilItIsFinalized(t *testing.T) {
	t.Parallel()
	release := lastRelease(t)
	if release.Number == version.MaxLevel {
		t.Skip("no level has been added since the last release")
	}
	u := startUpgraded(t, release)
	c, cli, uses := u.cluster, commandLine{t, u.cluster}, u.uses()
	for _, change := range version.ChangesBetween(release.Number, version.MaxLevel) {
		require.True(t, change.Automatic || slices.ContainsFunc(uses, func(u use) bool { return u.change == change.Name }), "%s is not tried", change.Name)
	}

	t.Log("trying them while the controller still runs the last release")
	controller := cli.status().Controller
	for _, b := range c.Brokers() {
		if b.ID != controller {
			b.Binary = thisBuild
			require.NoError(t, b.Restart(t.Context()))
		}
	}
	for _, use := range uses {
		if !use.needsNewBroker { // The last release refuses in its own words.
			assert.Error(t, use.try(), use.how) //nolint:testifylint // Every use is to be reported.
		}
	}

	u.install(thisBuild)
	cli.requireLevels(release.Number, version.MaxLevel)
	for _, use := range uses {
		err := use.try()
		if use.logged == "" {
			assert.ErrorContains(t, err, finalizeCommand, use.how) //nolint:testifylint // Every use is to be reported.
		} else if assert.Error(t, err, use.how) {
			eventually.True(t, "a broker has logged the refusal of "+use.how, func() bool {
				refusal := version.Refusal(use.logged, version.MaxLevel, release.Number)
				return slices.ContainsFunc(c.Brokers(), func(b *harness.Broker) bool { return strings.Contains(b.LatestLog(), refusal) })
			})
		}
	}
	stored, err := os.ReadDir(u.store)
	require.NoError(t, err)
	require.Empty(t, stored)

	t.Log("going back")
	u.install(u.oldBuild)
	u.requireLogin(shopPassword)
	u.install(thisBuild)

	cli.requireLevels(release.Number, version.MaxLevel)
	cli.run("cluster", "upgrade", "finalize")
	for _, b := range c.Brokers() {
		awaitLog(t, b, "level has been raised")
	}
	u.shows(`"active": true`, "backup", "status")()
	for _, use := range uses {
		if assert.NoError(t, use.try(), use.how) && use.effect != nil {
			use.effect()
		}
	}
}

// upgraded is a secured cluster that the last release has founded, and its topic "events". Broker 1 has two log
// directories, and the only replica of the topic "fixed".
type upgraded struct {
	*topic
	written  int64
	oldBuild string
	// store is the directory that this build has as its object store, with the further settings for that.
	store       string
	newSettings map[string]string
	// source is in another cluster.
	source *topic
}

func startUpgraded(t *testing.T, release harness.Level) *upgraded {
	c, oldBuild := prepareOld(t, release, harness.Options{Logins: true})
	c.Broker(1).MoreDataDirs = []string{t.TempDir()}
	require.NoError(t, c.Start(t.Context()))
	u, key := &upgraded{topic: createTopic(t, c, "events", 3), oldBuild: oldBuild, store: t.TempDir()}, filepath.Join(t.TempDir(), "backup.key")
	require.NoError(t, os.WriteFile(key, []byte(secret.New()), 0o600))
	u.newSettings = map[string]string{"cluster.remote.url": "file://" + u.store, "cluster.remote.key.file": key}
	u.source = createTopic(t, harness.Run(t, harness.Options{Brokers: 1}), "mirrored", 1)
	u.source.write(0, 10)
	createAt(t, c, "fixed", c.Broker(1))
	require.NoError(t, commandLine{t, c}.feed(shopPassword, "user", "set", shopUser))
	u.writeAndCommit()
	return u
}

// install restarts the whole cluster with a build, which must find all records and offsets, and take more.
func (u *upgraded) install(build string) {
	require.NoError(u.t, u.cluster.Stop())
	for _, b := range u.cluster.Brokers() {
		if b.Binary = build; build == thisBuild {
			maps.Copy(b.Settings, u.newSettings)
		} else {
			maps.DeleteFunc(b.Settings, func(key, _ string) bool { return u.newSettings[key] != "" })
		}
	}
	require.NoError(u.t, u.cluster.Start(u.t.Context()))
	u.reconnect().awaitInSync()
	u.requireHolds(u.written)
	u.awaitCommitted(u.written)
	// A coordinator answers only once it has read every record of its partition.
	eventually.NoError(u.t, func(ctx context.Context) error {
		listed, err := u.admin.ListGroups(ctx)
		if err == nil {
			require.Equal(u.t, []string{u.group()}, listed.Groups())
		}
		return err
	})
	u.writeAndCommit()
}

func (u *upgraded) writeAndCommit() {
	u.write(u.written, u.written+10)
	u.written += 10
	var offsets kadm.Offsets
	for partition := range u.partitions {
		offsets.AddOffset(u.name, partition, u.written, -1)
	}
	eventually.NoError(u.t, func(ctx context.Context) error { return u.admin.CommitAllOffsets(ctx, u.group(), offsets) })
}

// otherDir returns the log directory of broker 1 that does not hold a topic's first partition.
func (u *upgraded) otherDir(topic string) (other string) {
	b := u.cluster.Broker(1)
	dirs := []string{b.DataDir, b.MoreDataDirs[0]}
	eventually.True(u.t, "broker 1 has a log of "+topic, func() bool {
		for i, dir := range dirs {
			if _, err := os.Stat(filepath.Join(dir, topic+"-0")); err == nil {
				other = dirs[1-i]
			}
		}
		return other != ""
	})
	return other
}

// shows returns a function that waits until a command prints the text.
func (u *upgraded) shows(text string, args ...string) func() {
	return func() {
		eventually.NoError(u.t, func(context.Context) error {
			printed, err := commandLine{u.t, u.cluster}.try(args...)
			if !strings.Contains(string(printed), text) {
				return errors.Join(err, fmt.Errorf("ikada %v does not print %s: %s", args, text, printed))
			}
			return nil
		})
	}
}

func (u *upgraded) requireLogin(password string) {
	client := newClient(u.t, u.cluster, kgo.SASL(harness.Login(shopUser, password)))
	defer client.Close()
	eventually.NoError(u.t, client.Ping)
}

// request asks each broker in turn, until one gives an answer that is final. Its error has the whole response.
func (u *upgraded) request(request kmsg.Request) (refusal error) {
	client := newClient(u.t, u.cluster)
	defer client.Close()
	var attempts int
	eventually.NoError(u.t, func(ctx context.Context) error {
		broker := client.Broker(attempts%len(u.cluster.Brokers()) + 1)
		attempts++
		response, err := broker.Request(ctx, request)
		if err != nil {
			return err
		}
		for _, code := range testrequest.ErrorCodes(response) {
			if err := kerr.ErrorForCode(code); kerr.IsRetriable(err) {
				return err
			}
			text, _ := json.Marshal(response)
			refusal = errors.New(string(text))
		}
		return nil
	})
	return refusal
}

func streamsJoin(group, topic string) kmsg.Request {
	join := kmsg.NewPtrStreamsGroupHeartbeatRequest()
	join.Group, join.MemberID, join.ProcessID, join.RebalanceTimeoutMillis = group, "a", new("a"), 60_000
	join.Topology = &kmsg.StreamsGroupHeartbeatRequestTopology{
		Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{{SubtopologyID: "0", SourceTopics: []string{topic}}},
	}
	join.ActiveTasks, join.StandbyTasks, join.WarmupTasks = []kmsg.TaskIDs{}, []kmsg.TaskIDs{}, []kmsg.TaskIDs{}
	return join
}

// post sends a change to the JSON API of a broker that runs this build.
func (u *upgraded) post(path, body string) error {
	brokers := u.cluster.Brokers()
	b := brokers[slices.IndexFunc(brokers, func(b *harness.Broker) bool { return b.Binary == thisBuild })]
	address := "http://" + b.HTTPAddr + "/api/v1" + path
	request, err := http.NewRequestWithContext(testContext(u.t), http.MethodPost, address, strings.NewReader(body))
	require.NoError(u.t, err)
	request.Header.Set("Content-Type", "application/json")
	request.SetBasicAuth(harness.AdminUser, harness.AdminPassword)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	require.NoError(u.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s: %s", response.Status, text)
	}
	return err
}

// feed runs a command with the text as its standard input. Its error has the standard error. A warning that names
// finalizeCommand counts as an error too.
func (cli commandLine) feed(input string, args ...string) error {
	command := cli.command(args...)
	var stderr strings.Builder
	command.Stdin, command.Stderr = strings.NewReader(input), &stderr
	if err := command.Run(); err != nil || strings.Contains(stderr.String(), finalizeCommand) {
		return fmt.Errorf("ikada %v: %w: %s", args, cmp.Or(err, errors.New("a warning")), &stderr)
	}
	return nil
}
