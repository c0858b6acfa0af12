package api

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/controller"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/storage"
)

// describeLogDirs gives no lag, which in Kafka is that of a copy on its way to another directory.
func (s *connection) describeLogDirs(_ context.Context, request *kmsg.DescribeLogDirsRequest) *kmsg.DescribeLogDirsResponse {
	if err := s.authorize(opDescribe, auth.Cluster); err != nil {
		return &kmsg.DescribeLogDirsResponse{ErrorCode: kafkaerr.Code(err)}
	}
	requested := map[controller.TopicPartition]bool{}
	for _, topic := range request.Topics {
		for _, index := range topic.Partitions {
			requested[controller.TopicPartition{Topic: topic.Topic, Partition: index}] = true
		}
	}
	logs := slices.DeleteFunc(s.Store.Logs(), func(log *storage.Log) bool {
		return request.Topics != nil && !requested[controller.TopicPartition{Topic: log.ID().Topic, Partition: log.ID().Partition}]
	})
	slices.SortFunc(logs, func(a, b *storage.Log) int {
		return cmp.Or(cmp.Compare(a.ID().Topic, b.ID().Topic), cmp.Compare(a.ID().Partition, b.ID().Partition))
	})
	response := kmsg.NewPtrDescribeLogDirsResponse()
	for _, usage := range s.Store.Usage() {
		dir := kmsg.DescribeLogDirsResponseDir{Dir: usage.Path, TotalBytes: usage.TotalBytes, UsableBytes: usage.UsableBytes}
		for _, log := range logs {
			if filepath.Dir(log.Dir()) != filepath.Clean(usage.Path) {
				continue
			}
			if len(dir.Topics) == 0 || dir.Topics[len(dir.Topics)-1].Topic != log.ID().Topic {
				dir.Topics = append(dir.Topics, kmsg.DescribeLogDirsResponseDirTopic{Topic: log.ID().Topic})
			}
			topic := &dir.Topics[len(dir.Topics)-1]
			topic.Partitions = append(topic.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: log.ID().Partition, Size: log.Size()})
		}
		response.Dirs = append(response.Dirs, dir)
	}
	return response
}
