package admin

import (
	"encoding/json"
	"iter"
	"strings"
)

// Node is what ZooKeeper calls a znode.
type Node struct {
	Name string `json:"name"`
	// Data is JSON, or nil for a node that only has children.
	Data     json.RawMessage `json:"data,omitempty"`
	Children []*Node         `json:"children,omitempty"`
}

// Source is a node of the metadata tree whose data and children are computed only when they are read.
type Source struct {
	// Data gives a value for encoding/json. It is nil for a node that only has children.
	Data func() any
	// Children is nil for a leaf.
	Children iter.Seq2[string, Source]
}

// Leaf is a Source with data alone.
func Leaf(data any) Source { return Source{Data: func() any { return data }} }

// Entry is a child of a Folder.
type Entry struct {
	name   string
	source Source
}

// Named makes an Entry.
func Named(name string, source Source) Entry { return Entry{name, source} }

// Folder is a Source with fixed children.
func Folder(entries ...Entry) Source {
	return Source{Children: func(yield func(string, Source) bool) {
		for _, entry := range entries {
			if !yield(entry.name, entry.source) {
				return
			}
		}
	}}
}

// Read gives the node at path with depth levels below it, or nil if there is none.
func (s Source) Read(path string, depth int) *Node {
	name := "/"
	for _, name = range splitPath(path) {
		var found bool
		if s, found = s.child(name); !found {
			return nil
		}
	}
	return s.expand(name, depth)
}

func splitPath(path string) []string {
	return strings.FieldsFunc(strings.TrimSpace(path), func(r rune) bool { return r == '/' })
}

func (s Source) child(wanted string) (Source, bool) {
	if s.Children != nil {
		for name, child := range s.Children {
			if name == wanted {
				return child, true
			}
		}
	}
	return Source{}, false
}

func (s Source) expand(name string, depth int) *Node {
	node := &Node{Name: name}
	if s.Data != nil {
		node.Data, _ = json.Marshal(s.Data()) // only numbers, text, slices and maps of them
	}
	if depth != 0 && s.Children != nil {
		for name, child := range s.Children {
			node.Children = append(node.Children, child.expand(name, depth-1))
		}
	}
	return node
}

// Walk lists the node, which is at path, and its descendants with their paths, parents first. A
// nil Node lists nothing.
func (n *Node) Walk(path string) iter.Seq2[string, *Node] {
	return func(yield func(string, *Node) bool) {
		if n != nil {
			n.walk("/"+strings.Join(splitPath(path), "/"), yield)
		}
	}
}

func (n *Node) walk(path string, yield func(string, *Node) bool) bool {
	if !yield(path, n) {
		return false
	}
	for _, child := range n.Children {
		if !child.walk(strings.TrimSuffix(path, "/")+"/"+child.Name, yield) {
			return false
		}
	}
	return true
}
