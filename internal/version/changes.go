package version

import (
	"fmt"
	"slices"
)

// A Change is something that an operator gets by raising the cluster level.
type Change struct {
	Level int32
	// Name identifies the change to scripts.
	Name string
	// Automatic means that the change takes effect by itself. Any other is a feature that is refused below Level.
	Automatic bool
	Summary   string
}

const automatic, onRequest = true, false

// changes is in order of level. A test compares it with the lists in docs/guides/upgrades.md.
var changes = []Change{
	{LevelQuotas, "quotas", onRequest, "Quotas limit how fast a client produces and fetches."},

	{LevelSyncByDefault, "sync-by-default", automatic, "Every write is synced unless flush.messages says otherwise, in existing topics too."},
	{LevelJournal, "journal", automatic, "Each log directory gets a journal of up to 1.6 GiB."},
	{LevelAudit, "audit-trail", automatic, "The audit trail starts, in the new topic __ikada_audit."},
	{LevelFollowerFetch, "rack-reads", automatic, "Consumers that set client.rack read from a replica in their rack."},
	{LevelJavaSubjects, "certificate-names", automatic, "A certificate's subject is spelled as in Java, and quotas go by that spelling."},
	{LevelMoreQuotas, "client-limits", automatic, "Password guessing, reconnect loops and the like are held back without a quota."},
	{LevelAutoReplicationFactor, "replica-growth", automatic, "New topics with the default replication factor gain replicas as the cluster grows."},
	{LevelLogDirs, "bad-disks", automatic, "A failed, full or slow disk costs only its own replicas."},
	{LevelLastKnownELR, "incomplete-partitions", automatic, "A partition without a complete copy stays offline."},
	{LevelMetadataHistory, "diverged-metadata", automatic, "A broker exits if its metadata has diverged from the cluster's."},
	{LevelRepair, "corruption", automatic, "More kinds of corruption are found, and corrupt replicas repair each other."},
	{LevelZstdStreams, "zstd-streams", automatic, "A large zstd stream is stored as it was sent, and not compressed again."},
	{LevelAdminResults, "admin-requests", automatic, "An admin request takes effect only once, even if the controller changes."},
	{LevelDrainFlag, "decommissioning", automatic, "A decommissioning tells its own reassignments from all others."},
	{LevelFencingInSteps, "partition-limit", automatic, "The limit on partitions rises from 200,000 to 2,000,000."},
	{LevelHTTPChanges, "sessions", automatic, "A session of the console holds on every broker."},
	{LevelLagHistory, "lag-history", automatic, "Coordinators sample the lag of groups, to show it in seconds and with its trend."},

	{LevelHTTPChanges, "http-changes", onRequest, "The console and the JSON API make changes, unless http.read.only is set."},
	{LevelShareGroups, "share-groups", onRequest, "Share groups read a topic as a queue."},
	{LevelStreamsGroups, "streams-groups", onRequest, "Kafka Streams applications use group.protocol=streams."},
	{LevelAddedSettings, "group-settings", onRequest, "A group has settings of its own."},
	{LevelAddedSettings, "topic-settings", onRequest, "Topics take all of Kafka's settings and values."},
	{LevelAddedSettings, "broker-settings", onRequest, "Connection limits and num.replica.fetchers change without a restart."},
	{LevelLinks, "links", onRequest, "Links mirror other clusters."},
	{LevelRemoteStorage, "backup", onRequest, "The store in cluster.remote.url holds a backup, which starts at once if that is set."},
	{LevelRemoteStorage, "tiering", onRequest, "The old records of a tiered topic leave the brokers for that store."},
	{LevelGroupPrincipals, "group-acls", onRequest, "ACLs name the groups of a token."},
	{LevelKeptPasswords, "old-passwords", onRequest, "A user's old password stays valid for a time."},
	{LevelMoreQuotas, "more-quotas", onRequest, "Quotas cover request time, mutations and connections."},
	{LevelLogDirs, "directory-moves", onRequest, "Replicas move between a broker's log directories."},
	{LevelRepair, "topic-repair", onRequest, "The command ikada topic repair gets a partition past corruption."},
}

// ChangesBetween returns what changes when a cluster goes from one level to another. It knows nothing above MaxLevel.
func ChangesBetween(from, to int32) []Change {
	return slices.DeleteFunc(slices.Clone(changes), func(c Change) bool { return c.Level <= from || c.Level > to })
}

// Refusal says that features, which are named in the plural, need a higher level than the one in force.
func Refusal(features string, level, inForce int32) string {
	return fmt.Sprintf("%s need cluster level %d, and this cluster is at %d: upgrade every broker, and then run 'ikada cluster upgrade finalize'",
		features, level, inForce)
}
