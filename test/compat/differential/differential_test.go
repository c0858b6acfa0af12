//go:build compat

// Package differential_test sends the same requests to Ikada and to Apache Kafka, at every version that Ikada
// advertises, and compares the answers.
//
// To cover an API, write functions that call caseRun.check and add them to cases. A difference fails the test
// unless testdata/known_differences.json lists it.
package differential_test

import (
	"flag"
	"fmt"
	"maps"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/test/compat/internal/testbed"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// cases holds, for each API, the functions that run once per version and system.
var cases = map[kmsg.Key][]func(*caseRun){
	kmsg.AddOffsetsToTxn:              {addOffsetsToTxn},
	kmsg.AddPartitionsToTxn:           {addPartitionsToTxn, verifyPartitions},
	kmsg.AlterConfigs:                 {alterTopicConfigs, alterBrokerConfigs, alterGroupConfigs, alterLoggers},
	kmsg.AlterPartitionAssignments:    {alterReassignments},
	kmsg.AlterReplicaLogDirs:          {alterReplicaLogDirs},
	kmsg.ApiVersions:                  {apiVersions, apiVersionsOfAnotherBroker},
	kmsg.ConsumerGroupDescribe:        {consumerGroupDescribe},
	kmsg.ConsumerGroupHeartbeat:       {heartbeatAlone, heartbeatRefused, heartbeatInPair, heartbeatStatic, heartbeatByRegex, heartbeatAmongClassicMembers},
	kmsg.CreatePartitions:             {createPartitions, mutateOverQuota},
	kmsg.CreateTopics:                 {createTopics, createTopicsRefused, createWithEverySetting, createWithOddSpellings, createAtTheLimits, mutateOverQuota},
	kmsg.DeleteGroups:                 {deleteGroups},
	kmsg.DeleteRecords:                {deleteRecords},
	kmsg.DeleteTopics:                 {deleteTopics, mutateOverQuota},
	kmsg.DescribeCluster:              {describeCluster},
	kmsg.DescribeConfigs:              {describeTopicConfigs, describeBrokerConfigs, describeEveryBrokerSetting, describeGroupConfigs, describeLoggers},
	kmsg.DescribeGroups:               {describeGroups},
	kmsg.DescribeLogDirs:              {describeLogDirs},
	kmsg.DescribeProducers:            {describeProducers},
	kmsg.DescribeQuorum:               {describeQuorum},
	kmsg.DescribeTopicPartitions:      {describeTopicPartitions},
	kmsg.DescribeTransactions:         {describeTransactions},
	kmsg.ElectLeaders:                 {electLeaders},
	kmsg.EndTxn:                       {endTxn},
	kmsg.Fetch:                        {fetch, fetchRefused, fetchSessions, fetchInIsolation, fetchByRack},
	kmsg.FindCoordinator:              {findCoordinator, findTransactionCoordinator},
	kmsg.Heartbeat:                    {heartbeat},
	kmsg.IncrementalAlterConfigs:      {alterTopicConfigs, alterBrokerConfigs, editConfigs, alterGroupConfigs, alterEveryGroupSetting, alterLiveSettings, alterLoggers},
	kmsg.InitProducerID:               {initProducerID, initTransactions, initDuringTransaction, initAfterTimeout, initAtTheLimits},
	kmsg.JoinGroup:                    {joinAlone, joinRefused, joinInPair, joinStatic},
	kmsg.LeaveGroup:                   {leaveGroup},
	kmsg.ListConfigResources:          {listConfigResources},
	kmsg.ListGroups:                   {listGroups},
	kmsg.ListOffsets:                  {listOffsets, listOffsetsInIsolation},
	kmsg.ListPartitionReassignments:   {listReassignments},
	kmsg.ListTransactions:             {listTransactions},
	kmsg.Metadata:                     {metadata},
	kmsg.OffsetCommit:                 {commitWithoutMembers, commitAsClassicMember, commitAsConsumerMember, commitAtTheLimits},
	kmsg.OffsetDelete:                 {offsetDelete},
	kmsg.OffsetFetch:                  {offsetFetch},
	kmsg.OffsetForLeaderEpoch:         {offsetForLeaderEpoch},
	kmsg.Produce:                      {produce, produceMalformed, produceAgainstTopicRules, produceIdempotently, produceInTransaction, produceUnderAddedSettings, produceAtTheLimits, produceFramings, produceDamagedFramings},
	kmsg.ShareGroupDescribe:           {shareGroupDescribe},
	kmsg.ShareGroupHeartbeat:          {shareHeartbeat, shareHeartbeatRefused, shareGroupInOtherAPIs},
	kmsg.StreamsGroupDescribe:         {streamsGroupDescribe},
	kmsg.StreamsGroupHeartbeat:        {streamsHeartbeat, streamsInternalTopics, streamsNotReady, streamsStandbys, streamsStatic, streamsHeartbeatRefused, streamsAmongOtherTypes},
	kmsg.SyncGroup:                    {syncGroup},
	kmsg.TxnOffsetCommit:              {txnOffsetCommit, txnOffsetCommitAsMember},
	kmsg.UnregisterBroker:             {unregisterUnknownBroker},
	kmsg.SASLHandshake:                {saslHandshakeWithoutSASL},
	kmsg.SASLAuthenticate:             {saslAuthenticateWithoutSASL},
	kmsg.ShareFetch:                   {shareFetch, shareFetchLimited, shareFetchRefused, shareFetchInIsolation, shareFetchFromAddedPartition},
	kmsg.ShareAcknowledge:             {shareAcknowledge},
	kmsg.DescribeShareGroupOffsets:    {describeShareOffsets},
	kmsg.AlterShareGroupOffsets:       {alterShareOffsets},
	kmsg.DeleteShareGroupOffsets:      {deleteShareOffsets},
	kmsg.DescribeACLs:                 {describeACLs},
	kmsg.CreateACLs:                   {createACLs},
	kmsg.DeleteACLs:                   {deleteACLs},
	kmsg.DescribeClientQuotas:         {describeClientQuotas},
	kmsg.AlterClientQuotas:            {alterClientQuotas, alterAddressQuotas},
	kmsg.DescribeUserSCRAMCredentials: {describeUsers},
	kmsg.AlterUserSCRAMCredentials:    {alterUsers},
	kmsg.WriteTxnMarkers:              {writeTxnMarkers},
}

func TestAnswersMatchKafka(t *testing.T) {
	known := readKnownDifferences(t)
	subject, kafka := startSystem(t, testbed.System()), startSystem(t, harness.Kafka)
	t.Run("documented versions", func(t *testing.T) {
		assert.Equal(t, versionRows(subject, kafka), documentedVersions(t), "the table of APIs in %s", pagePath)
	})
	t.Run("documented absences", func(t *testing.T) {
		assert.Equal(t, absentRows(subject, kafka), documentedAbsences(t), "the table of APIs that only Kafka has in %s", pagePath)
	})
	t.Run("newest versions", func(t *testing.T) {
		for key, served := range subject.versions {
			assert.Equal(t, kafka.versions[key].max, served.max, key.Name())
		}
	})
	t.Run("API", func(t *testing.T) {
		for _, key := range slices.Sorted(maps.Keys(subject.versions)) {
			assert.NotEmpty(t, cases[key], "%s is advertised but has no cases", key.Name())
			for version := subject.versions[key].min; version <= subject.versions[key].max; version++ {
				for _, run := range cases[key] {
					t.Run(fmt.Sprintf("%s/v%d/%s", key.Name(), version, nameOf(run)), func(t *testing.T) {
						t.Parallel()
						require.LessOrEqual(t, version, kafka.versions[key].max, "Kafka does not have this version")
						ours := subject.play(t, kafka, key, version, run)
						compare(t, known, ours, kafka.play(t, subject, key, version, run))
					})
				}
			}
		}
	})
	t.Run("last", func(t *testing.T) {
		ours := subject.play(t, kafka, kmsg.UnregisterBroker, 0, unregisterStoppedBroker)
		compare(t, known, ours, kafka.play(t, subject, kmsg.UnregisterBroker, 0, unregisterStoppedBroker))
	})
	t.Run("without rights", func(t *testing.T) {
		subject.play(t, kafka, noAPI, 0, withdrawPermissions)
		kafka.play(t, subject, noAPI, 0, withdrawPermissions)
		for _, key := range slices.Sorted(maps.Keys(subject.versions)) {
			for version := max(subject.versions[key].min, kafka.versions[key].min); version <= subject.versions[key].max; version++ {
				compare(t, known, subject.play(t, kafka, key, version, withoutPermissions), kafka.play(t, subject, key, version, withoutPermissions))
			}
		}
	})
	if wholeRun := !strings.Contains(flag.Lookup("test.run").Value.String(), "/"); wholeRun {
		assert.Empty(t, known.unobserved(), "differences that %s lists but that do not occur", knownDifferencesPath)
	}
}

func compare(t *testing.T, known knownDifferences, ours, kafkas []step) {
	require.Len(t, ours, len(kafkas), "steps")
	for i, step := range ours {
		for _, found := range diff("", step.answer, kafkas[i].answer) {
			if !known.covers(step, found) {
				t.Errorf("%s | %s | %s | Ikada: %s | Kafka: %s", step.api, step.label, found.field, found.ikada, found.kafka)
			}
		}
	}
}

func nameOf(function any) string {
	return strings.TrimPrefix(path.Ext(runtime.FuncForPC(reflect.ValueOf(function).Pointer()).Name()), ".")
}

func absentRows(subject, kafka *system) (rows [][]string) {
	for _, key := range slices.Sorted(maps.Keys(kafka.versions)) {
		if _, served := subject.versions[key]; !served {
			rows = append(rows, []string{fmt.Sprint(int(key)), key.Name()})
		}
	}
	return rows
}

func versionRows(subject, kafka *system) (rows [][]string) {
	for _, key := range slices.Sorted(maps.Keys(subject.versions)) {
		rows = append(rows, []string{fmt.Sprint(int(key)), key.Name(), subject.versions[key].String(), kafka.versions[key].String()})
	}
	return rows
}
