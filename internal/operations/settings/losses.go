package settings

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ikada-io/ikada/internal/config"
)

// Policies reports which ways of removing old records a value of cleanup.policy names.
func Policies(value string) (deletes, compacts bool) {
	policies := strings.Fields(strings.ReplaceAll(strings.ToLower(value), ",", " "))
	return slices.Contains(policies, "delete"), slices.Contains(policies, "compact")
}

// losses says, in sentences, which records a topic keeps under one set of settings and not under another.
func losses(before, after InForce) (sentences []string) {
	deleted, compacted := Policies(before.Value("cleanup.policy"))
	deletes, compacts := Policies(after.Value("cleanup.policy"))
	// A limit that no policy applied before counts as none.
	ifTighter := func(name string, applied, applies bool, sentence string) {
		if old, next := limit(before, name, applied), limit(after, name, applies); next < old {
			sentences = append(sentences, fmt.Sprintf(sentence, Human(name, strconv.FormatInt(next, 10))))
		}
	}
	ifTighter("retention.ms", deleted, deletes, "Records older than %s will be deleted.")
	ifTighter("retention.bytes", deleted, deletes, "The oldest records of each partition that is larger than %s will be deleted.")
	if compacts && !compacted {
		sentences = append(sentences, "Compaction will delete all but the last record of each key.")
	} else {
		ifTighter("min.compaction.lag.ms", compacted, compacts, "Compaction will delete replaced records once they are %s old.")
		ifTighter("delete.retention.ms", compacted, compacts, "Compaction will delete tombstones after %s.")
	}
	if isOn(before, config.RemoteStorageKey) && !isOn(after, config.RemoteStorageKey) {
		sentences = append(sentences, "The records that are only in the object store will be deleted.")
	}
	if unclean := "unclean.leader.election.enable"; !isOn(before, unclean) && isOn(after, unclean) {
		sentences = append(sentences, "A partition without a leader will at once elect a replica that may lack acknowledged records.")
	}
	return sentences
}

// risks says, in sentences, what a change of settings endangers without deleting a record.
func risks(before, after InForce, replicationFactor int) (sentences []string) {
	const minISR = "min.insync.replicas"
	old, next := limit(before, minISR, true), limit(after, minISR, true)
	switch {
	case next == old || next == math.MaxInt64 || replicationFactor < 2:
	case next >= int64(replicationFactor):
		sentences = append(sentences, fmt.Sprintf("All %d replicas will have to be in sync, so restarting one broker will stop writes with acks=all.", replicationFactor))
	case next == 1:
		sentences = append(sentences, "A record may then be acknowledged while only its leader has it.")
	}
	if flush := "flush.messages"; limit(before, flush, true) == 1 && limit(after, flush, true) > 1 {
		sentences = append(sentences, "Records will be acknowledged before they are on disk, and lost if all of their replicas lose power.")
	}
	if isOn(before, config.BackupKey) && !isOn(after, config.BackupKey) {
		sentences = append(sentences, "A backup will no longer bring back the topic's records.")
	}
	return sentences
}

func isOn(inForce InForce, name string) bool { return strings.EqualFold(inForce.Value(name), "true") }

// limit returns a setting's number, or the largest one if it sets no limit.
func limit(inForce InForce, name string, applies bool) int64 {
	value, err := strconv.ParseInt(inForce.Value(name), 10, 64)
	if !applies || err != nil || value < 0 {
		return math.MaxInt64
	}
	return value
}
