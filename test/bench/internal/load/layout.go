package load

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A layout holds a topic's producerPartitions, and the address of each partition's leader.
type layout struct {
	topic              string
	spec               Spec
	leaders            []string // addresses, by partition
	producerPartitions []*producerPartition
}

// A route is one client's connection to one broker.
type route struct {
	client int64
	addr   string
}

func newLayout(ctx context.Context, topic string, spec Spec, opts []kgo.Opt) (*layout, error) {
	client, err := kgo.NewClient(opts...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	l := &layout{topic: topic, spec: spec, leaders: make([]string, spec.Partitions)}
	if err := Retry(ctx, func() error { return l.findLeaders(ctx, kadm.NewClient(client)) }); err != nil {
		return nil, fmt.Errorf("waiting for the leaders of %s: %w", topic, err)
	}
	for producer := range spec.Producers {
		id, err := newProducerID(ctx, client)
		if err != nil {
			return nil, fmt.Errorf("getting a producer ID: %w", err)
		}
		for partition := range spec.Partitions {
			if spec.Pinned && partition != producer%spec.Partitions {
				continue
			}
			added, err := newProducerPartition(id, int32(partition), spec)
			if err != nil {
				return nil, err
			}
			l.producerPartitions = append(l.producerPartitions, added)
		}
	}
	return l, nil
}

// findLeaders fails unless every partition has a leader that answers.
func (l *layout) findLeaders(ctx context.Context, admin *kadm.Client) error {
	ends, err := admin.ListEndOffsets(ctx, l.topic)
	if err := errors.Join(err, ends.Error()); err != nil {
		return err
	}
	metadata, err := admin.Metadata(ctx, l.topic)
	if err != nil {
		return err
	}
	addrs := map[int32]string{}
	for _, broker := range metadata.Brokers {
		addrs[broker.NodeID] = net.JoinHostPort(broker.Host, fmt.Sprint(broker.Port))
	}
	for partition := range l.leaders {
		detail, known := metadata.Topics[l.topic].Partitions[int32(partition)]
		if l.leaders[partition] = addrs[detail.Leader]; !known || l.leaders[partition] == "" {
			return fmt.Errorf("partition %d has no leader", partition)
		}
	}
	return nil
}

func newProducerID(ctx context.Context, client *kgo.Client) (id int64, err error) {
	err = Retry(ctx, func() error {
		response, err := kmsg.NewPtrInitProducerIDRequest().RequestWith(ctx, client)
		if err != nil {
			return err
		}
		id = response.ProducerID
		return kerr.ErrorForCode(response.ErrorCode)
	})
	return id, err
}

// byRoute groups the producerPartitions by leader and by the client that handles them.
func (l *layout) byRoute(clientOf func(*producerPartition) int64) map[route][]*producerPartition {
	routes := map[route][]*producerPartition{}
	for _, each := range l.producerPartitions {
		key := route{clientOf(each), l.leaders[each.partition]}
		routes[key] = append(routes[key], each)
	}
	return routes
}

// producers connects the producers. After an error it still returns those that are connected, to be closed.
func (l *layout) producers(ctx context.Context) (producers []producer, err error) {
	routes := l.byRoute(func(each *producerPartition) int64 { return each.producerID })
	for route, producerPartitions := range routes {
		wire, err := l.spec.dial(ctx, route.addr)
		if err != nil {
			return producers, err
		}
		schedule, err := newSchedule(l.spec.Rate, len(l.producerPartitions)*l.spec.chunkRecords(), len(producers), len(routes))
		if err != nil {
			wire.close()
			return producers, err
		}
		producers = append(producers, newPrebuiltProducer(l.topic, l.spec.Window, producerPartitions, wire, schedule))
	}
	return producers, nil
}

func (l *layout) consumers() (consumers []consumer) {
	for route, producerPartitions := range l.byRoute(func(each *producerPartition) int64 { return int64(int(each.partition) % l.spec.Consumers) }) {
		dial := func(ctx context.Context) (*brokerConn, error) { return l.spec.dial(ctx, route.addr) }
		consumers = append(consumers, newPrebuiltConsumer(l.topic, dial, producerPartitions))
	}
	return consumers
}
