//go:build compat

package differential_test

import "github.com/twmb/franz-go/pkg/kmsg"

// Timestamps with a special meaning in ListOffsets.
const (
	latest = -1 - iota
	earliest
	maxTimestamp
	earliestLocal
	latestTiered
	earliestPendingUpload
)

func listOffsetsRequest(topic string, partition int32, timestamp int64) *kmsg.ListOffsetsRequest {
	return &kmsg.ListOffsetsRequest{ReplicaID: -1, TimeoutMillis: 60_000, Topics: []kmsg.ListOffsetsRequestTopic{{
		Topic:      topic,
		Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: partition, CurrentLeaderEpoch: -1, Timestamp: timestamp, MaxNumOffsets: 1}},
	}}}
}

func listOffsets(s *caseRun) {
	for _, query := range []struct {
		label     string
		timestamp int64
	}{
		{"latest", latest}, {"earliest", earliest}, {"max timestamp", maxTimestamp}, {"earliest local", earliestLocal},
		{"latest tiered", latestTiered}, {"earliest pending upload", earliestPendingUpload}, {"unknown special time", -99},
		{"time zero", 0}, {"time of a record", epoch + 200}, {"time between records", epoch + 250},
		{"time in a compressed batch", epoch + 650}, {"time after all records", epoch + 9001},
	} {
		s.check(query.label, listOffsetsRequest(sharedTopic, 0, query.timestamp))
		s.check(query.label+" of an empty partition", listOffsetsRequest(sharedTopic, 1, query.timestamp))
	}
	s.check("unknown topic", listOffsetsRequest(absentTopic, 0, latest))
	s.check("unknown partition", listOffsetsRequest(sharedTopic, 3, latest))
	s.check("from a follower", listOffsetsRequest(sharedTopic, 2, latest))
	s.check("from a broker without a replica", listOffsetsRequest(remoteTopic, 0, latest))
	changed := func(label string, change func(*kmsg.ListOffsetsRequest)) {
		s.check(label, with(listOffsetsRequest(sharedTopic, 0, latest), change))
	}
	changed("read committed", func(r *kmsg.ListOffsetsRequest) { r.IsolationLevel = 1 })
	changed("future leader epoch", func(r *kmsg.ListOffsetsRequest) { r.Topics[0].Partitions[0].CurrentLeaderEpoch = 5 })
	changed("partition named twice", func(r *kmsg.ListOffsetsRequest) { r.Topics = append(r.Topics, r.Topics[0]) })
}

func offsetForLeaderEpoch(s *caseRun) {
	check := func(label, topic string, partition, current, wanted int32) {
		s.check(label, &kmsg.OffsetForLeaderEpochRequest{ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{
			Topic:      topic,
			Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{Partition: partition, CurrentLeaderEpoch: current, LeaderEpoch: wanted}},
		}}})
	}
	check("current epoch", sharedTopic, 0, 0, 0)
	check("current epoch of an empty partition", sharedTopic, 1, -1, 0)
	check("epoch to come", sharedTopic, 0, -1, 5)
	check("no epoch", sharedTopic, 0, -1, -1)
	check("future leader epoch", sharedTopic, 0, 5, 0)
	check("unknown topic", absentTopic, 0, -1, 0)
	check("unknown partition", sharedTopic, 3, -1, 0)
	check("from a follower", sharedTopic, 2, -1, 0)
	check("from a broker without a replica", remoteTopic, 0, -1, 0)
}

func deleteRecords(s *caseRun) {
	check := func(label, topic string, partition int32, offset int64) {
		s.check(label, &kmsg.DeleteRecordsRequest{TimeoutMillis: 60_000, Topics: []kmsg.DeleteRecordsRequestTopic{{
			Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: partition, Offset: offset}},
		}}})
	}
	topic := s.createTopic(s.named("topic"), [][]int32{{1, 2}})
	s.fill(topic)
	check("into a batch", topic, 0, 4)
	s.check("earliest after deletion", listOffsetsRequest(topic, 0, earliest))
	s.check("time of a deleted record", listOffsetsRequest(topic, 0, epoch))
	s.check("deleted offset", s.fetchRequest(topic, 0, 3))
	s.check("first offset left", s.fetchRequest(topic, 0, 4))
	check("below the start", topic, 0, 2)
	check("past the end", topic, 0, 10)
	check("negative offset", topic, 0, -2)
	check("everything", topic, 0, -1)
	s.check("time when all is deleted", listOffsetsRequest(topic, 0, epoch))
	check("compacted topic", s.ownTopic("compacted", "cleanup.policy=compact"), 0, 0)
	check("unknown topic", absentTopic, 0, 0)
	check("unknown partition", topic, 1, 0)
	check("on a follower", sharedTopic, 2, 0)
	check("on a broker without a replica", remoteTopic, 0, 0)
}
