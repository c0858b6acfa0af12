package wire

import (
	"container/list"
	"fmt"
	"net"
	"net/netip"
	"sync"
)

// connectionQuotas counts connections, in all and by address.
type connectionQuotas struct {
	limit    int
	limitFor func(netip.Addr) int
	onEvict  func(net.Addr)

	mu        sync.Mutex
	inside    int
	byAddress map[netip.Addr]int
	// strangers have yet to finish TLS or SASL. At the limit the oldest makes room, so that they cannot keep users out.
	strangers list.List
}

// slot is one connection's place inside the door.
type slot struct {
	door     *connectionQuotas
	socket   *net.TCPConn
	remote   *net.TCPAddr
	address  netip.Addr
	stranger *list.Element
	gone     bool
}

func (d *connectionQuotas) enter(socket *net.TCPConn) (*slot, error) {
	remote, _ := socket.RemoteAddr().(*net.TCPAddr)
	p := &slot{door: d, socket: socket, remote: remote, address: remote.AddrPort().Addr().Unmap()}
	d.mu.Lock()
	defer d.mu.Unlock()
	if limit := d.limitFor(p.address); d.byAddress[p.address] >= limit {
		return nil, fmt.Errorf("its address has %d connections (max.connections.per.ip)", limit)
	}
	if oldest := d.strangers.Front(); d.inside >= d.limit && oldest != nil {
		evicted := oldest.Value.(*slot)
		evicted.remove()
		_ = evicted.socket.Close()
		d.onEvict(evicted.remote)
	}
	if d.inside >= d.limit {
		return nil, fmt.Errorf("the broker has %d connections (max.connections, or half its limit on open files)", d.limit)
	}
	if d.byAddress == nil {
		d.byAddress = map[netip.Addr]int{}
	}
	d.inside++
	d.byAddress[p.address]++
	return p, nil
}

// setStranger marks the time until a connection has finished TLS and SASL.
func (p *slot) setStranger(stranger bool) {
	p.door.mu.Lock()
	defer p.door.mu.Unlock()
	switch {
	case stranger && p.stranger == nil && !p.gone:
		p.stranger = p.door.strangers.PushBack(p)
	case !stranger && p.stranger != nil:
		p.door.strangers.Remove(p.stranger)
		p.stranger = nil
	}
}

func (p *slot) leave() {
	p.door.mu.Lock()
	defer p.door.mu.Unlock()
	p.remove()
}

func (p *slot) remove() {
	if p.gone {
		return
	}
	d := p.door
	if p.gone = true; p.stranger != nil {
		d.strangers.Remove(p.stranger)
	}
	d.inside--
	if d.byAddress[p.address]--; d.byAddress[p.address] == 0 {
		delete(d.byAddress, p.address)
	}
}
