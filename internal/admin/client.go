package admin

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/ikada-io/ikada/internal/kafkaerr"
)

const (
	// maxRequestWait bounds one request, if its context does not do so sooner.
	maxRequestWait = 30 * time.Second
	// maxLinkWait takes its place for a request that looks at all of a link's source.
	maxLinkWait = 10 * time.Minute
)

// ErrNotIkada is the error of a call to a broker that lacks the private API.
var ErrNotIkada = errors.New("this needs an Ikada cluster, and the broker is not one of Ikada's")

// IsUnsupported reports whether a call has failed because the broker is Apache Kafka, or a release without the operation.
func IsUnsupported(err error) bool {
	return errors.Is(err, ErrNotIkada) || errors.Is(err, kerr.UnsupportedVersion)
}

// ClientOptions let a kgo client send the private API as well as Kafka's.
func ClientOptions() []kgo.Opt { return optionsFor(kversion.Stable()) }

// AnyBrokerOptions are ClientOptions for a client that does not say which broker it expects at an address (KIP-1242),
// and so is answered by whichever is there.
func AnyBrokerOptions() []kgo.Opt {
	const lastWithoutNodeID = 4
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.ApiVersions.Int16(), lastWithoutNodeID)
	return optionsFor(versions)
}

func optionsFor(versions *kversion.Versions) []kgo.Opt {
	versions.SetMaxKeyVersion(int16(Key), MaxVersion)
	return []kgo.Opt{kgo.MaxVersions(versions), kgo.SoftwareNameAndVersion(SoftwareName, "1")}
}

// Client sends the private admin requests. Every call is safe to repeat. An error from the broker is a
// *kafkaerr.Error, whose text names the cause and which errors.Is matches with the kerr value of its
// code.
type Client struct {
	kafka     *kgo.Client
	requestor kmsg.Requestor
}

// NewClient takes a client that was made with ClientOptions.
func NewClient(kafka *kgo.Client) *Client { return &Client{kafka, kafka} }

// At returns a Client that sends every request to the given broker, instead of to any.
func (c *Client) At(broker int32) *Client { return &Client{c.kafka, c.kafka.Broker(int(broker))} }

// Through returns a Client that sends every request through a requestor of the same kgo client, such as a seed.
func (c *Client) Through(requestor kmsg.Requestor) *Client { return &Client{c.kafka, requestor} }

func call[Reply any](ctx context.Context, c *Client, operation Operation, message any) (Reply, error) {
	return callWithin[Reply](ctx, c, operation, message, maxRequestWait)
}

func callWithin[Reply any](ctx context.Context, c *Client, operation Operation, message any, wait time.Duration) (reply Reply, err error) {
	// The broker must give up first, as its answer says why.
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(wait, time.Until(deadline)*4/5)
	}
	request := &Request{Operation: operation, TimeoutMillis: int32(max(wait.Milliseconds(), 1))}
	if request.Body, err = json.Marshal(message); err != nil {
		return reply, err
	}
	answer, err := c.requestor.Request(ctx, request)
	if err != nil {
		return reply, c.explain(ctx, err)
	}
	response := answer.(*Response)
	if response.ErrorCode != 0 {
		refused := &kafkaerr.Error{Code: response.ErrorCode}
		if response.ErrorMessage != nil {
			refused.Message = *response.ErrorMessage
		}
		return reply, refused
	}
	err = json.Unmarshal(response.Body, &reply)
	return reply, err
}

// explain replaces kgo's complaint that a broker which does not list the key is too old.
func (c *Client) explain(ctx context.Context, err error) error {
	served, failed := versionsRequest().RequestWith(ctx, c.kafka)
	if failed == nil && !slices.ContainsFunc(served.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey == int16(Key) }) {
		return ErrNotIkada
	}
	return err
}

func versionsRequest() *kmsg.ApiVersionsRequest {
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = SoftwareName, "1"
	return request
}
