package link

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/clientauth"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

const (
	// sourceTimeout bounds a connection attempt, and the wait for an answer that is due.
	sourceTimeout = 10 * time.Second
	// maxResponseBytes is above the largest batch that Kafka can be told to take, and below the length that the
	// first bytes of a TLS or HTTP answer would stand for.
	maxResponseBytes = 256 << 20
)

// source is a client of a link's source cluster. It connects when it is first used.
type source struct {
	*kgo.Client
	seeds []string
	quota quotaFit
	// clusterID is empty while a new link finds out what it is.
	clusterID string
	// brokers counts those in the last metadata.
	brokers atomic.Int32
}

func newSource(network env.Network, link *metadata.Link, credentials clientauth.Credentials) (*source, error) {
	secured, login, err := credentials.Open()
	if err != nil {
		return nil, err
	}
	options := append(admin.ClientOptions(),
		kgo.SeedBrokers(link.Source...), kgo.ClientID("ikada-link-"+link.Name), kgo.Dialer(dialer(network, secured)), kgo.DisableClientMetrics(),
		kgo.RequestTimeoutOverhead(sourceTimeout), kgo.RequestRetries(3), kgo.RetryTimeout(sourceTimeout/2), kgo.BrokerMaxReadBytes(maxResponseBytes),
		kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }), kgo.MetadataMinAge(100*time.Millisecond),
	)
	if login != nil {
		options = append(options, kgo.SASL(login))
	}
	client, err := kgo.NewClient(options...)
	return &source{Client: client, seeds: link.Source, clusterID: link.SourceClusterID}, err
}

func dialer(network env.Network, secured *tls.Config) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, _, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
		defer cancel()
		conn, err := network.Dial(ctx, address)
		if err != nil || secured == nil {
			return conn, err
		}
		forHost := secured.Clone()
		forHost.ServerName, _, _ = net.SplitHostPort(address)
		encrypted := tls.Client(conn, forHost)
		if err := encrypted.HandshakeContext(ctx); err != nil {
			_ = conn.Close()
			return nil, fmt.Errorf("TLS with %s failed: %w", address, err)
		}
		return encrypted, nil
	}
}

// explain puts the failure of a request in an operator's words.
func (s *source) explain(err error) error {
	var advice string
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case errors.Is(err, kerr.SaslAuthenticationFailed), errors.Is(err, kerr.UnsupportedSaslMechanism), errors.Is(err, kerr.IllegalSaslState):
		return fmt.Errorf("the source refuses the link's login (see --source-config): %w", err)
	case notTLS || strings.Contains(err.Error(), "tls alert record"): // franz-go has no type for the second.
		return fmt.Errorf("the source at %s has another security.protocol than the link (see --source-config): %w", strings.Join(s.seeds, ","), err)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		advice = "; if it always does, its security.protocol may differ from that of --source-config"
	}
	return fmt.Errorf("the source at %s does not answer: %w%s", strings.Join(s.seeds, ","), err, advice)
}

// metadata describes the named topics, or all for nil. It fails if another cluster answers than the link was made for.
func (s *source) metadata(ctx context.Context, topics []string) (*kmsg.MetadataResponse, error) {
	request := kmsg.NewPtrMetadataRequest()
	if topics != nil {
		request.Topics = make([]kmsg.MetadataRequestTopic, len(topics))
	}
	for i := range topics {
		request.Topics[i].Topic = &topics[i]
	}
	response, err := request.RequestWith(ctx, s)
	switch {
	case err != nil:
		return nil, s.explain(err)
	case response.Version < firstMetadataWithEpochs || response.ClusterID == nil:
		return nil, errors.New("the source is older than Kafka 2.1, or has no cluster ID")
	case s.clusterID != "" && *response.ClusterID != s.clusterID:
		return nil, fmt.Errorf("the cluster at %s has the ID %.100q, but the link was made for %s", strings.Join(s.seeds, ","), *response.ClusterID, s.clusterID)
	}
	s.brokers.Store(int32(len(response.Brokers)))
	return response, nil
}

// topics returns the topics of metadata by name.
func (s *source) topics(ctx context.Context, names []string) (map[string]sourceTopic, error) {
	response, err := s.metadata(ctx, names)
	if err != nil {
		return nil, err
	}
	return indexTopics(response), nil
}

// firstMetadataWithEpochs is the version of Metadata that came with Kafka 2.1 (KIP-320).
const firstMetadataWithEpochs = 7

// The timestamps that ask ListOffsets for the ends of a log.
const logStart, logEnd = -2, -1

// listedOffset is an offset of the source, or why it is not known.
type listedOffset struct {
	offset int64
	err    error
}

// offsets returns an entry for each partition, with its logStart or logEnd.
func (s *source) offsets(ctx context.Context, partitions []topicPartition, which int64) map[topicPartition]listedOffset {
	request, listed := kmsg.NewPtrListOffsetsRequest(), map[topicPartition]listedOffset{}
	if len(partitions) == 0 {
		return listed
	}
	for topic, members := range byTopic(partitions, func(p topicPartition) string { return p.topic }) {
		asked := kmsg.ListOffsetsRequestTopic{Topic: topic}
		for _, p := range members {
			asked.Partitions = append(asked.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: p.partition, CurrentLeaderEpoch: -1, Timestamp: which})
		}
		request.Topics = append(request.Topics, asked)
	}
	var failure error
	for _, shard := range s.RequestSharded(ctx, request) {
		if shard.Err != nil {
			failure = s.explain(shard.Err)
			continue
		}
		for _, topic := range shard.Resp.(*kmsg.ListOffsetsResponse).Topics {
			for _, p := range topic.Partitions {
				listed[topicPartition{topic.Topic, p.Partition}] = listedOffset{p.Offset, kerr.ErrorForCode(p.ErrorCode)}
			}
		}
	}
	for _, p := range partitions {
		if _, answered := listed[p]; !answered {
			listed[p] = listedOffset{-1, cmp.Or(failure, errors.New("the source has not given its offsets"))}
		}
	}
	return listed
}

// byTopic groups items by the name of their topic.
func byTopic[T any](items []T, topic func(T) string) map[string][]T {
	grouped := map[string][]T{}
	for _, item := range items {
		grouped[topic(item)] = append(grouped[topic(item)], item)
	}
	return grouped
}

// Request is that of the client. Its time is no work of the request on whose behalf it is made.
func (s *source) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	defer notify.BeginWait(ctx).EndWait()
	return s.Client.Request(ctx, request)
}

// fetch sends a request to one of the source's brokers, without a retry.
func (s *source) fetch(ctx context.Context, broker int32, request *kmsg.FetchRequest, byID bool) (*kmsg.FetchResponse, error) {
	request.MaxBytes = s.quota.size(request.MaxBytes)
	var versioned kmsg.Request = request
	if !byID {
		versioned = admin.FetchByName{FetchRequest: request}
	}
	defer notify.BeginWait(ctx).EndWait()
	response, err := s.Broker(int(broker)).Request(ctx, versioned)
	if err != nil {
		return nil, s.explain(err)
	}
	fetched := response.(*kmsg.FetchResponse)
	s.quota.note(request.MaxBytes, fetched)
	return fetched, nil
}

func fetchPartition(partition, leaderEpoch int32, offset int64, maxBytes int32) kmsg.FetchRequestTopicPartition {
	p := kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.CurrentLeaderEpoch, p.FetchOffset, p.PartitionMaxBytes = partition, leaderEpoch, offset, maxBytes
	return p
}

// serves reports whether the source's version has an API.
func (s *source) serves(ctx context.Context, key kmsg.Key) (bool, error) {
	response, err := kmsg.NewPtrApiVersionsRequest().RequestWith(ctx, s)
	if err != nil {
		return false, s.explain(err)
	}
	return slices.ContainsFunc(response.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey == int16(key) }), nil
}
