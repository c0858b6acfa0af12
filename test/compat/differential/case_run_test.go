//go:build compat

package differential_test

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/test/compat/internal/testbed"
)

const noAPI kmsg.Key = -1

// caseRun is one run of a test case against one system, Ikada or Kafka.
type caseRun struct {
	t             *testing.T
	system, other *system
	// Requests of api go at version, and all others at the highest version that both systems have.
	api     kmsg.Key
	version int16
	broker  int32
	prefix  string
	// clientID is empty for the usual one.
	clientID string
	// txnV1 limits the other APIs to their versions from before KIP-890 (transaction protocol version 1).
	txnV1 bool
	*transcript
}

// transcript holds the recorded answers and the connections. The copies of a caseRun that address other
// brokers share it.
type transcript struct {
	steps    []step
	topicIDs map[string][16]byte
	aliases  map[string][]any
	// idle holds, by broker, a connection that has no request outstanding.
	idle map[int32]net.Conn
}

// step is one answer to compare.
type step struct {
	api, label string
	answer     any
}

// named returns a topic or group name that no other case or version uses.
func (s *caseRun) named(name string) string { return s.prefix + name }

func (s *caseRun) on(broker int32) *caseRun {
	moved := *s
	moved.broker = broker
	return &moved
}

func (s *caseRun) onCoordinator() *caseRun  { return s.on(s.system.coordinator) }
func (s *caseRun) offCoordinator() *caseRun { return s.on(3 - s.system.coordinator) }

// check sends a request and records the answer, or its absence, for comparison.
func (s *caseRun) check(label string, request kmsg.Request) kmsg.Response {
	response, silence := s.send(request)()
	if silence != "" {
		s.record(kmsg.Key(request.Key()), label, silence)
		return request.ResponseKind()
	}
	s.note(label, response)
	return response
}

// note records an answer that the case has waited for or trimmed.
func (s *caseRun) note(label string, response kmsg.Response) {
	s.record(kmsg.Key(response.Key()), label, s.normalise(response))
}

func (s *caseRun) record(api kmsg.Key, label string, answer any) {
	s.steps = append(s.steps, step{api.Name(), label, answer})
}

// do sends a request that must be answered, and records nothing.
func (s *caseRun) do(request kmsg.Request) kmsg.Response { return s.begin(request)() }

// begin is do for a request whose answer depends on later ones.
func (s *caseRun) begin(request kmsg.Request) func() kmsg.Response {
	receive := s.send(request)
	return func() kmsg.Response {
		response, silence := receive()
		require.Empty(s.t, silence, "%s, asked %+v", s.system.System, request)
		return response
	}
}

// must is do for a request that has to succeed.
func (s *caseRun) must(request kmsg.Request) kmsg.Response {
	response := s.do(request)
	require.True(s.t, s.accepted(response), "%s refuses %+v: %+v", s.system.System, request, response)
	return response
}

func (s *caseRun) accepted(response kmsg.Response) bool {
	// Normalising gives out aliases, which the number of attempts must not influence.
	scratch := *s
	scratch.transcript = &transcript{aliases: map[string][]any{}}
	return !holdsError(scratch.normalise(response))
}

// until repeats a request until its answer satisfies done.
func (s *caseRun) until(request kmsg.Request, done func(kmsg.Response) bool) kmsg.Response {
	for deadline := time.Now().Add(testbed.Timeout); ; time.Sleep(20 * time.Millisecond) {
		response := s.do(request)
		if done(response) {
			return response
		}
		require.True(s.t, time.Now().Before(deadline), "%s keeps answering %+v with %+v", s.system.System, request, response)
	}
}

func (s *caseRun) untilAccepted(request kmsg.Request) kmsg.Response {
	return s.until(request, s.accepted)
}

// versionOf returns the version that the case uses for an API.
func (s *caseRun) versionOf(api kmsg.Key) int16 {
	if api == s.api {
		return s.version
	}
	if api == kmsg.AddPartitionsToTxn {
		return lastAddPartitionsOfClients
	}
	if last, decides := lastOriginalVersions[api]; decides && s.txnV1 {
		return last
	}
	return min(s.system.versions[api].max, s.other.versions[api].max)
}

// send writes a request, and returns the function that reads its answer. If the system no longer supports the
// version, the request is converted to the lowest version that it has, and the answer is converted back.
func (s *caseRun) send(request kmsg.Request) func() (response kmsg.Response, silence string) {
	api := kmsg.Key(request.Key())
	version := s.versionOf(api)
	request.SetVersion(version)
	sent := api.Request()
	sent.SetVersion(version)
	require.NoError(s.t, sent.ReadFrom(request.AppendTo(nil)))
	sent.SetVersion(max(version, s.system.versions[api].min))

	if produce, ok := sent.(*kmsg.ProduceRequest); ok && produce.TransactionID != nil || api == kmsg.TxnOffsetCommit {
		s.system.verifying.Lock()
		defer s.system.verifying.Unlock()
		response, silence := s.exchange(request, sent)()
		return func() (kmsg.Response, string) { return response, silence }
	}
	return s.exchange(request, sent)
}

// exchange writes sent, and reads its answer as one to request.
func (s *caseRun) exchange(request, sent kmsg.Request) func() (response kmsg.Response, silence string) {
	conn, version := s.write(sent), request.GetVersion()
	return func() (kmsg.Response, string) {
		received := sent.ResponseKind()
		if silence := s.receive(conn, received); silence != "" {
			return nil, silence
		}
		if sent.GetVersion() != version {
			downgrade(received, version)
		}
		response := request.ResponseKind()
		require.NoError(s.t, response.ReadFrom(received.AppendTo(nil)))
		return response, ""
	}
}

func downgrade(response kmsg.Response, version int16) {
	response.SetVersion(version)
	if described, ok := response.(*kmsg.DescribeConfigsResponse); ok {
		// Version 0 has a flag where later ones have the source.
		for _, resource := range described.Resources {
			for i, config := range resource.Configs {
				resource.Configs[i].IsDefault = config.Source == kmsg.ConfigSourceDefaultConfig
			}
		}
	}
}

// connection returns the case's connection to the broker, or a new one if that awaits an answer.
func (s *caseRun) connection() net.Conn {
	if conn := s.idle[s.broker]; conn != nil {
		delete(s.idle, s.broker)
		return conn
	}
	conn, err := net.Dial("tcp", s.system.Broker(s.broker).Addr)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

const requestID, probeID = 1, 2

// write sends a request. If the request expects no answer, a probe follows it, which shows whether the
// connection is still open.
func (s *caseRun) write(request kmsg.Request) net.Conn {
	conn := s.connection()
	require.NoError(s.t, conn.SetDeadline(time.Now().Add(testbed.Timeout)))
	formatter := kmsg.NewRequestFormatter(kmsg.FormatterClientID(cmp.Or(s.clientID, "differential")))
	frames := formatter.AppendRequest(nil, request, requestID)
	if produce, ok := request.(*kmsg.ProduceRequest); ok && produce.Acks == 0 {
		frames = append(frames, formatter.AppendRequest(nil, kmsg.NewPtrApiVersionsRequest(), probeID)...)
	}
	_, err := conn.Write(frames)
	require.NoError(s.t, err)
	return conn
}

// receive decodes the answer, or says what happened instead.
func (s *caseRun) receive(conn net.Conn, response kmsg.Response) (silence string) {
	var size uint32
	err := binary.Read(conn, binary.BigEndian, &size)
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
		return "hangs up"
	}
	what := fmt.Sprint(s.system.System, " answers ", kmsg.NameForKey(response.Key()))
	require.NoError(s.t, err, what)
	frame := kbin.Reader{Src: make([]byte, size)}
	_, err = io.ReadFull(conn, frame.Src)
	require.NoError(s.t, err, what)
	s.idle[s.broker] = conn
	if frame.Int32() == probeID {
		return "no answer"
	}
	if response.IsFlexible() && response.Key() != kmsg.ApiVersions.Int16() {
		kmsg.SkipTags(&frame)
	}
	require.NoError(s.t, response.ReadFrom(frame.Src), what)
	return ""
}

// with returns a value after changing it, so that a request and the change under test fit on one line.
func with[T any](value T, change func(T)) T {
	change(value)
	return value
}
