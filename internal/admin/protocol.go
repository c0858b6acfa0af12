// Package admin is Ikada's one private Kafka API, for what Kafka has no request for: planning
// and running reassignments, removing brokers, status, the metadata by ZooKeeper path and backups.
// It holds the messages, and a Client that sends them through kgo:
//
//	kafka, err := kgo.NewClient(append(options, admin.ClientOptions()...)...)
//	status, err := admin.NewClient(kafka).Status(ctx)
//
// Any broker answers. The key is listed in ApiVersions only for a client that gives SoftwareName,
// since kgo sends nothing that a broker has not listed.
package admin

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// Key is far above the keys that Kafka hands out.
	Key kmsg.Key = 0x494b
	// MaxVersion rises with each new operation or request field, as brokers refuse unknown ones.
	// Replies may gain fields within a version.
	MaxVersion = 1
	// SoftwareName is the name that a client gives in ApiVersions to be told of Key.
	SoftwareName = "ikada-admin"
)

// Operation says what a Request's body is.
type Operation string

// The operations, with the types of their request and reply.
const (
	OpStatus       Operation = "status"        // nothing, Status
	OpTraffic      Operation = "traffic"       // nothing, TrafficHistory
	OpPlan         Operation = "plan"          // PlanRequest, Plan
	OpExecute      Operation = "execute"       // ReassignRequest, nothing
	OpDecommission Operation = "decommission"  // DecommissionRequest, nothing
	OpRemove       Operation = "remove"        // RemoveBrokerRequest, nothing
	OpMeta         Operation = "meta"          // MetaQuery, MetaView
	OpFinalize     Operation = "finalize"      // Level, the Level in force
	OpRisks        Operation = "restart-risks" // RestartRisksRequest, Risks
	OpBackup       Operation = "backup"        // nothing, Backup
	OpReplication  Operation = "replication"   // ReplicationQuery, Replication; from version 1
	OpRepair       Operation = "repair"        // RepairRequest, Repair; from version 1
)

// The operations on links, all from version 1.
const (
	OpLinks          Operation = "links"           // LinkQuery, Links
	OpCreateLink     Operation = "create-link"     // LinkRequest, LinkPlan
	OpAlterLink      Operation = "alter-link"      // LinkRequest, nothing
	OpDeleteLink     Operation = "delete-link"     // LinkQuery, nothing
	OpVerifyLink     Operation = "verify-link"     // VerifyRequest, Verification
	OpStopLink       Operation = "stop-link"       // StopRequest, Stop
	OpReverseLink    Operation = "reverse-link"    // LinkRequest, Reversal
	OpFinishReversal Operation = "finish-reversal" // SavedTails, nothing
)

// Request is a kmsg.Request whose body is JSON.
type Request struct {
	Version       int16
	Operation     Operation
	TimeoutMillis int32
	Body          []byte
}

// Response is a kmsg.Response whose body is JSON, unless it has an error.
type Response struct {
	Version      int16
	ErrorCode    int16
	ErrorMessage *string
	Body         []byte
}

func (*Request) Key() int16                    { return int16(Key) }
func (*Request) MaxVersion() int16             { return MaxVersion }
func (*Request) IsFlexible() bool              { return false }
func (r *Request) SetVersion(version int16)    { r.Version = version }
func (r *Request) GetVersion() int16           { return r.Version }
func (r *Request) Timeout() int32              { return r.TimeoutMillis }
func (r *Request) SetTimeout(millis int32)     { r.TimeoutMillis = millis }
func (r *Request) ResponseKind() kmsg.Response { return &Response{Version: r.Version} }

func (r *Request) AppendTo(b []byte) []byte {
	return kbin.AppendBytes(kbin.AppendInt32(kbin.AppendString(b, string(r.Operation)), r.TimeoutMillis), r.Body)
}

// ReadFrom leaves Body pointing into b.
func (r *Request) ReadFrom(b []byte) error {
	from := kbin.Reader{Src: b}
	r.Operation, r.TimeoutMillis, r.Body = Operation(from.String()), from.Int32(), from.Bytes()
	return from.Complete()
}

func (*Response) Key() int16                  { return int16(Key) }
func (*Response) MaxVersion() int16           { return MaxVersion }
func (*Response) IsFlexible() bool            { return false }
func (r *Response) SetVersion(version int16)  { r.Version = version }
func (r *Response) GetVersion() int16         { return r.Version }
func (r *Response) RequestKind() kmsg.Request { return &Request{Version: r.Version} }

func (r *Response) AppendTo(b []byte) []byte {
	return kbin.AppendBytes(kbin.AppendNullableString(kbin.AppendInt16(b, r.ErrorCode), r.ErrorMessage), r.Body)
}

// ReadFrom leaves Body pointing into b.
func (r *Response) ReadFrom(b []byte) error {
	from := kbin.Reader{Src: b}
	r.ErrorCode, r.ErrorMessage, r.Body = from.Int16(), from.NullableString(), from.Bytes()
	return from.Complete()
}
