package workload

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/internal/history"
)

const (
	replicas = 3
	// Retained is how many records retention must leave in each partition of the expiring topic. It is well
	// below what fits in the topic's retention.bytes.
	Retained = 50
)

// topic describes one of the topics that the clients use.
type topic struct {
	name    string
	cleanup history.Cleanup
	configs map[string]*string
}

var (
	plain     = topic{name: "plain"}
	unsynced  = topic{name: "unsynced", configs: map[string]*string{"flush.messages": new(fmt.Sprint(int64(math.MaxInt64)))}}
	ledger    = topic{name: "ledger"}  // written in transactions
	derived   = topic{name: "derived"} // made from the ledger, exactly once
	compacted = topic{"compacted", history.Compact, map[string]*string{"cleanup.policy": new("compact"), "segment.bytes": new("16384")}}
	expiring  = topic{"expiring", history.Expire, map[string]*string{"retention.bytes": new("16384"), "segment.bytes": new("8192")}}

	topics = []topic{plain, unsynced, ledger, derived, compacted, expiring}
)

// BrokerSettings make segments roll, compaction and retention run, and sessions end, within seconds.
func BrokerSettings() map[string]string {
	return map[string]string{
		"auto.create.topics.enable":               "false",
		"log.segment.bytes":                       "131072",
		"log.retention.check.interval.ms":         "1000",
		"log.cleaner.backoff.ms":                  "1000",
		"log.cleaner.delete.retention.ms":         "4000",
		"log.cleaner.min.cleanable.ratio":         "0.1",
		"log.cleaner.dedupe.buffer.size":          "1048576",
		"cluster.scrub.bytes.per.second":          "16777216",
		"replica.lag.time.max.ms":                 "5000",
		"leader.imbalance.check.interval.seconds": "20",
		"offsets.topic.num.partitions":            "3",
		"offsets.topic.segment.bytes":             "16384",
		"transaction.state.log.num.partitions":    "3",
		"transaction.state.log.segment.bytes":     "32768",
		"group.min.session.timeout.ms":            strconv.Itoa(sessionMillis),
		"group.consumer.session.timeout.ms":       strconv.Itoa(sessionMillis),
		"group.consumer.heartbeat.interval.ms":    strconv.Itoa(heartbeatMillis),
		"group.streams.session.timeout.ms":        strconv.Itoa(sessionMillis),
		"group.streams.heartbeat.interval.ms":     strconv.Itoa(heartbeatMillis),
		"group.share.min.record.lock.duration.ms": strconv.Itoa(recordLockMillis),
	}
}

func (t topic) partition(index int32) history.Partition {
	return history.Partition{Topic: t.name, Index: index}
}

func (l *Load) partitionsOf(topics ...topic) []history.Partition {
	var all []history.Partition
	for _, t := range topics {
		for index := range l.Partitions {
			all = append(all, t.partition(index))
		}
	}
	return all
}

func (l *Load) createTopics(ctx context.Context) error {
	client, err := kgo.NewClient((&actor{name: "creator", load: l}).options()...)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for _, t := range l.topics {
		_, err := kadm.NewClient(client).CreateTopic(ctx, l.Partitions, replicas, t.configs, t.name)
		if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) { // after a retry
			return fmt.Errorf("creating the topic %s: %w", t.name, err)
		}
		declaration := history.Event{Kind: history.Topic, Topic: t.name, Cleanup: t.cleanup, Unsynced: t.name == unsynced.name}
		if t.cleanup == history.Expire {
			declaration.Retained = Retained
		}
		l.History.Add(declaration)
	}
	if l.shares {
		if err := configureShareGroup(ctx, client); err != nil {
			return fmt.Errorf("configuring the share group: %w", err)
		}
	}
	for _, internal := range []string{"__consumer_offsets", "__transaction_state"} {
		l.History.Add(history.Event{Kind: history.Topic, Topic: internal, Cleanup: history.Compact})
	}
	return nil
}
