package peer

import (
	"bufio"
	"context"
	"net"
	"sync"
	"sync/atomic"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/ids"
	"github.com/ikada-io/ikada/internal/notify"
)

// maxIdle is the most connections to one node that a Pool keeps between calls.
const maxIdle = 32

// ServeMany registers answer as the handler of a Pool's calls, which arrive one after another on each
// connection. It does not notice when a caller disconnects, so answer must bound its own waits.
func ServeMany[Request, Reply any](p *Port, stream Stream, answer func(context.Context, Request) Reply) {
	var open atomic.Int64
	p.Handle(stream, func(ctx context.Context, conn net.Conn, _ Identity) {
		open.Add(1)
		defer open.Add(-1)
		for reader := bufio.NewReaderSize(conn, 1024); ; {
			var request Request
			if !p.Receive(reader, stream, &request) || frame.Write(conn, answer(ctx, request)) != nil {
				return
			}
			// A caller with a higher limit on open files may keep more connections than this node has room for.
			if int(open.Load()) > p.callsPerNode()*p.options.Descriptors.Nodes() {
				return
			}
		}
	})
}

// Pool makes calls on reused connections, for requests that are too frequent for a handshake each.
// The requests must be idempotent, because one that fails on a reused connection is sent again.
type Pool struct {
	port   *Port
	stream Stream
	calls  callLimit

	mu   sync.Mutex
	idle map[ids.NodeID][]net.Conn // nil once closed
}

// Pool returns a Pool for a stream that other nodes serve with ServeMany.
func (p *Port) Pool(stream Stream) *Pool {
	return &Pool{port: p, stream: stream, idle: map[ids.NodeID][]net.Conn{}}
}

// Call sends a request to a node and waits for its reply. It first waits while too many other calls to
// that node are in flight.
func (p *Pool) Call(ctx context.Context, node ids.NodeID, request, reply any) error {
	defer notify.BeginWait(ctx).EndWait()
	// A call dials only if no connection is idle, so this bounds the idle ones too.
	if err := p.calls.begin(ctx, node, p.port.callsPerNode()); err != nil {
		return err
	}
	defer p.calls.end(node)
	// An idle connection may have broken unnoticed, so its failure says nothing about the node.
	if conn := p.take(node); conn != nil && p.exchange(ctx, node, conn, request, reply) == nil {
		return nil
	}
	conn, err := p.port.Dial(ctx, node, p.stream)
	if err != nil {
		return err
	}
	return p.exchange(ctx, node, conn, request, reply)
}

func (p *Pool) exchange(ctx context.Context, node ids.NodeID, conn net.Conn, request, reply any) error {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err := frame.Write(conn, request)
	if err == nil {
		err = frame.Read(conn, p.stream.limit(), reply)
	}
	if !stop() || err != nil || !p.keep(node, conn) {
		_ = conn.Close()
	}
	return err
}

func (p *Pool) take(node ids.NodeID) net.Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := p.idle[node]
	if len(idle) == 0 {
		return nil
	}
	p.idle[node] = idle[:len(idle)-1]
	return idle[len(idle)-1]
}

func (p *Pool) keep(node ids.NodeID, conn net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.idle == nil || len(p.idle[node]) >= maxIdle {
		return false
	}
	p.idle[node] = append(p.idle[node], conn)
	return true
}

// Close closes the idle connections. Those in use are closed when their calls end.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, idle := range p.idle {
		for _, conn := range idle {
			_ = conn.Close()
		}
	}
	p.idle = nil
}
