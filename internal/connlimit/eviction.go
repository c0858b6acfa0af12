package connlimit

import (
	"container/heap"
	"container/list"
	"net/netip"
)

// Origin returns the address under which a client is counted. For IPv6 that is its /64 network, because one
// machine can use any address in it.
func Origin(address netip.Addr) netip.Addr {
	if address = address.Unmap(); address.Is6() {
		network, _ := address.Prefix(64) // It fails only for a length that the address does not have.
		return network.Addr()
	}
	return address
}

// evictionOrder holds the evictable slots. The next to go is the oldest slot of the origin that has the most,
// so that a flood from one address evicts its own connections.
type evictionOrder struct {
	byOrigin map[netip.Addr]*originSlots
	largest  originHeap
	added    uint64
}

// originSlots are the evictable slots of one origin.
type originSlots struct {
	slots list.List // of *Slot, the oldest first
	index int       // in the originHeap
}

func (o *originSlots) oldest() *Slot { return o.slots.Front().Value.(*Slot) }

// next returns the slot to evict, or nil.
func (e *evictionOrder) next() *Slot {
	if len(e.largest) == 0 {
		return nil
	}
	return e.largest[0].oldest()
}

func (e *evictionOrder) add(slot *Slot) {
	origin, known := e.byOrigin[Origin(slot.ip)]
	if !known {
		origin = new(originSlots)
		e.byOrigin[Origin(slot.ip)] = origin
	}
	e.added++
	slot.element, slot.sequence = origin.slots.PushBack(slot), e.added
	if known {
		heap.Fix(&e.largest, origin.index)
	} else {
		heap.Push(&e.largest, origin)
	}
}

func (e *evictionOrder) remove(slot *Slot) {
	origin := e.byOrigin[Origin(slot.ip)]
	if origin.slots.Len() == 1 {
		heap.Remove(&e.largest, origin.index)
		delete(e.byOrigin, Origin(slot.ip))
	} else {
		origin.slots.Remove(slot.element)
		heap.Fix(&e.largest, origin.index)
	}
	slot.element = nil
}

// originHeap implements heap.Interface. Among origins with equally many slots, the one with the oldest is first.
type originHeap []*originSlots

func (h *originHeap) Len() int { return len(*h) }

func (h *originHeap) Less(i, j int) bool {
	a, b := (*h)[i], (*h)[j]
	return a.slots.Len() > b.slots.Len() || a.slots.Len() == b.slots.Len() && a.oldest().sequence < b.oldest().sequence
}

func (h *originHeap) Swap(i, j int) {
	all := *h
	all[i], all[j] = all[j], all[i]
	all[i].index, all[j].index = i, j
}

func (h *originHeap) Push(origin any) {
	origin.(*originSlots).index = len(*h)
	*h = append(*h, origin.(*originSlots))
}

func (h *originHeap) Pop() any {
	last := (*h)[len(*h)-1]
	(*h)[len(*h)-1] = nil
	*h = (*h)[:len(*h)-1]
	return last
}
