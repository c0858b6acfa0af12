package workloads

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A groupProtocol is a value of the clients' group.protocol setting.
type groupProtocol string

const (
	classicProtocol  groupProtocol = "classic"
	consumerProtocol groupProtocol = "consumer"
)

// A member is a group consumer that counts what happens to it.
type member struct {
	protocol groupProtocol
	client   *kgo.Client

	owned   atomic.Int64 // partitions
	joins   atomic.Int64 // JoinGroup requests
	changes atomic.Int64 // changes of assignment, and errors that ended its session
}

func (m *member) join(addrs []string, group, topic string, opts ...kgo.Opt) (err error) {
	opts = append(opts,
		kgo.SeedBrokers(addrs...),
		kgo.ConsumerGroup(group),
		kgo.ConsumeTopics(topic),
		kgo.WithHooks(m),
		kgo.OnPartitionsAssigned(m.track(+1)),
		kgo.OnPartitionsRevoked(m.track(-1)),
		kgo.OnPartitionsLost(m.track(-1)),
	)
	if m.protocol == consumerProtocol {
		opts = append(opts, kgo.ServerSideBalancer())
	}
	m.client, err = kgo.NewClient(opts...)
	return err
}

func (m *member) track(sign int) func(context.Context, *kgo.Client, map[string][]int32) {
	return func(_ context.Context, _ *kgo.Client, topics map[string][]int32) {
		for _, partitions := range topics {
			if len(partitions) > 0 {
				m.changes.Add(1)
				m.owned.Add(int64(sign * len(partitions)))
			}
		}
	}
}

// OnBrokerWrite implements kgo.HookBrokerWrite.
func (m *member) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if kmsg.Key(key) == kmsg.JoinGroup {
		m.joins.Add(1)
	}
}

// OnGroupManageError implements kgo.HookGroupManageError.
func (m *member) OnGroupManageError(error) { m.changes.Add(1) }

// checkProtocol catches the client's silent fallback to the classic protocol.
func (m *member) checkProtocol() error {
	if m.protocol == consumerProtocol && m.joins.Load() > 0 {
		return fmt.Errorf("the client fell back from the %s protocol to the %s one", consumerProtocol, classicProtocol)
	}
	return nil
}
