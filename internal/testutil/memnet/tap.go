package memnet

import "slices"

// Message is one write to a connection.
type Message struct {
	Route Route
	// Greeting is the start of the connection's first write.
	Greeting string
	Data     string
}

// Tap calls observe before each write, on the writer's goroutine, until remove is called. It may impair the
// network, and that applies to the write too.
func (n *Network) Tap(observe func(Message)) (remove func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.taps = append(slices.Clone(n.taps), &observe)
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.taps = slices.DeleteFunc(slices.Clone(n.taps), func(tap *func(Message)) bool { return tap == &observe })
	}
}

// showToTaps releases Network.mu meanwhile.
func (c *conn) showToTaps(data []byte) {
	n := c.owner.network
	if len(n.taps) == 0 {
		return
	}
	taps, message := n.taps, Message{Route{c.address.Addr(), c.peer.address.Addr()}, *c.out.greeting, string(data)}
	n.mu.Unlock()
	defer n.mu.Lock()
	for _, observe := range taps {
		(*observe)(message)
	}
}
