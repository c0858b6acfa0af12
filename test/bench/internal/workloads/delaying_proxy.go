package workloads

import (
	"io"
	"net"
	"sync/atomic"
	"time"
)

// delayingProxy holds back whatever a client sends, which for a download is one small request. The kernel passes the
// answers on without a copy.
type delayingProxy struct {
	target string
	delay  atomic.Int64
}

func (p *delayingProxy) serve(listener net.Listener) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go p.carry(client)
	}
}

func (p *delayingProxy) carry(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		for buffer := make([]byte, 64<<10); ; {
			n, readErr := client.Read(buffer)
			time.Sleep(time.Duration(p.delay.Load()))
			if _, err := server.Write(buffer[:n]); err != nil || readErr != nil {
				return
			}
		}
	}()
	_, _ = io.Copy(client, server) // The client notices a broken connection by itself.
}
