package metadata

import "iter"

// Link copies topics, with their settings and the groups' offsets, from another cluster: its source.
type Link struct {
	Name string `cbor:"1,keyasint"`
	// ID distinguishes the link from an earlier one of the same name. A record whose ID is 0 removes the link.
	ID uint64 `cbor:"2,keyasint,omitempty"`
	// Source lists bootstrap servers. Only the cluster with SourceClusterID is ever copied from.
	Source          []string `cbor:"3,keyasint,omitempty"`
	SourceClusterID string   `cbor:"4,keyasint,omitempty"`
	// Credentials says how to connect to the source. Whatever is secret in it is encrypted.
	Credentials []byte `cbor:"5,keyasint,omitempty"`
	// Topics and Groups are regular expressions for whole names. An empty one selects every name.
	Topics string `cbor:"6,keyasint,omitempty"`
	Groups string `cbor:"7,keyasint,omitempty"`
	// Throttle is the most bytes per second that each broker fetches, or 0 for no limit.
	Throttle int64 `cbor:"8,keyasint,omitempty"`
	Paused   bool  `cbor:"9,keyasint,omitempty"`
	// Ended means that the whole link has been promoted or failed over, and so copies nothing more.
	Ended      bool `cbor:"10,keyasint,omitempty"`
	SkipACLs   bool `cbor:"11,keyasint,omitempty"`
	SkipQuotas bool `cbor:"12,keyasint,omitempty"`
	// ACLs and Quotas are those that the link has created here, and the ACLs that it shares with another link
	// which did. It removes them when the source does, and leaves all others alone.
	ACLs   []LinkACL     `cbor:"13,keyasint,omitempty"`
	Quotas []QuotaEntity `cbor:"14,keyasint,omitempty"`
}

// LinkACL is one ACL that a link has created.
type LinkACL struct {
	Pattern ResourcePattern `cbor:"1,keyasint"`
	Rule    ACLEntry        `cbor:"2,keyasint"`
}

// Link finds a link.
func (m *Image) Link(name string) *Link { return m.links.get(name) }

// Links lists the links by name.
func (m *Image) Links() iter.Seq[*Link] { return m.links.values() }

// LinkCount counts the links.
func (m *Image) LinkCount() int { return m.links.len() }

// TopicsOfLink lists, by name, the topics that a link mirrors or has mirrored. It looks at every topic.
func (m *Image) TopicsOfLink(name string) iter.Seq[*Topic] {
	return func(yield func(*Topic) bool) {
		for topic := range m.Topics() {
			if topic.Mirror != nil && topic.Mirror.Link == name && !yield(topic) {
				return
			}
		}
	}
}

func (m *Image) applyLink(link *Link) {
	if link.ID == 0 {
		m.links.remove(link.Name)
	} else {
		m.links.set(link.Name, link)
	}
}
