package groups

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/operations"
)

// servePipe answers the requests on a connection until it is closed.
func servePipe(conn net.Conn, fill func(kmsg.Response)) {
	defer conn.Close()
	for size := uint32(0); binary.Read(conn, binary.BigEndian, &size) == nil; {
		header := kbin.Reader{Src: make([]byte, size)}
		_, _ = io.ReadFull(conn, header.Src)
		response := kmsg.ResponseForKey(header.Int16())
		response.SetVersion(header.Int16())
		fill(response)
		reply := kbin.AppendInt32(nil, header.Int32())
		if response.IsFlexible() && response.Key() != kmsg.ApiVersions.Int16() {
			reply = append(reply, 0) // The header has no tagged fields.
		}
		_, _ = conn.Write(kbin.AppendBytes(nil, response.AppendTo(reply)))
	}
}

func TestAShareGroupsMoveIsRepeatedWhileItsCoordinatorLoads(t *testing.T) {
	answers := []int16{kerr.CoordinatorLoadInProgress.Code, kerr.NotCoordinator.Code, 0}
	var attempts atomic.Int32
	fill := func(response kmsg.Response) {
		switch r := response.(type) {
		case *kmsg.ApiVersionsResponse:
			r.ApiKeys = []kmsg.ApiVersionsResponseApiKey{
				{ApiKey: kmsg.Metadata.Int16(), MaxVersion: 12}, {ApiKey: kmsg.FindCoordinator.Int16(), MaxVersion: 4}, {ApiKey: kmsg.AlterShareGroupOffsets.Int16()},
			}
		case *kmsg.MetadataResponse:
			r.Brokers = []kmsg.MetadataResponseBroker{{Host: "pipe", Port: 1}}
		case *kmsg.FindCoordinatorResponse:
			r.Coordinators = []kmsg.FindCoordinatorResponseCoordinator{{Key: "workers", Host: "pipe", Port: 1}}
		case *kmsg.AlterShareGroupOffsetsResponse:
			r.ErrorCode = answers[attempts.Add(1)-1]
		}
	}
	dial := func(context.Context, string, string) (net.Conn, error) {
		ours, theirs := net.Pipe()
		go servePipe(theirs, fill)
		return ours, nil
	}
	c, err := operations.Connect(operations.Options{Timeout: time.Minute, Open: func(options ...kgo.Opt) (*kgo.Client, error) {
		return kgo.NewClient(append(options, kgo.SeedBrokers("pipe:1"), kgo.Dialer(dial), kgo.RequestRetries(0), kgo.DisableClientMetrics())...)
	}})
	require.NoError(t, err)
	defer c.Close()

	plan := Plan{Name: "workers", Share: true, Partitions: []Effect{{Change: Change{Topic: "jobs"}}}}
	require.NoError(t, plan.Commit(t.Context(), c))
	require.EqualValues(t, len(answers), attempts.Load())
}
