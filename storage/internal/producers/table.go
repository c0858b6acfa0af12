package producers

import "maps"

// table holds producers by ID. Most partitions have at most one, and then it saves the memory of a map.
type table struct {
	only *Producer // nil if many is in use
	many map[int64]*Producer
}

func (t *table) len() int {
	if t.only != nil {
		return 1
	}
	return len(t.many)
}

func (t *table) get(id int64) *Producer {
	if t.only != nil && t.only.ID == id {
		return t.only
	}
	return t.many[id]
}

func (t *table) put(p *Producer) {
	switch {
	case t.many != nil:
		t.many[p.ID] = p
	case t.only == nil || t.only.ID == p.ID:
		t.only = p
	default:
		t.only, t.many = nil, map[int64]*Producer{t.only.ID: t.only, p.ID: p}
	}
}

// all is an iter.Seq.
func (t *table) all(yield func(*Producer) bool) {
	if t.only != nil {
		yield(t.only)
	} else {
		maps.Values(t.many)(yield)
	}
}

func (t *table) deleteFunc(matches func(*Producer) bool) {
	if t.only != nil && matches(t.only) {
		t.only = nil
	}
	if maps.DeleteFunc(t.many, func(_ int64, p *Producer) bool { return matches(p) }); len(t.many) == 0 {
		t.many = nil // A map never shrinks.
	}
}
