package machine

import (
	"cmp"
	"encoding/binary"
	"hash/fnv"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/broker/internal/pattern"
	"github.com/ikada-io/ikada/metadata"
)

// subscription is a list of topic names and a regular expression. Members of a group that subscribe
// alike share one, so it is resolved once.
type subscription struct {
	key     string
	names   []string
	pattern *regexp.Regexp
	// patternErr is set if a stored expression does not compile. The release that accepted it may have
	// had other rules.
	patternErr error
	// caller is the client whose ACLs limit the topics that pattern matches.
	caller auth.Caller
	// members counts the members that share this subscription.
	members int
	// topics holds the subscribed topics that exist, and is nil until resolve runs. It is derived from
	// the Image, so it is not stored.
	topics map[string]*metadata.Topic
}

// subscriptions holds a group's distinct subscriptions, and the union of their topics.
type subscriptions struct {
	byKey map[string]*subscription
	// topics is the union, sorted by name, and hash covers its IDs and partition counts. Both are valid
	// while fresh is set and seenTopicChanges equals Inputs.TopicChanges.
	topics           []*metadata.Topic
	hash             int64
	fresh            bool
	seenTopicChanges uint64
}

// compileRegex compiles an expression that must match a whole topic name. It returns nil for the
// empty expression.
func compileRegex(regex string) (*regexp.Regexp, error) {
	if regex == "" {
		return nil, nil
	}
	return pattern.CompileFullMatch(regex)
}

// subscriptionKey returns a string that is the same for members that subscribe alike.
func subscriptionKey(m record.Member) string {
	key := kbin.AppendVarintString(nil, m.Regex)
	if m.Principal != "" {
		key = kbin.AppendVarintString(key, m.Principal+m.ClientHost)
	} else {
		key = kbin.AppendVarintString(key, "")
	}
	for _, name := range slices.Concat(m.PrincipalGroups, []string{""}, m.Topics) { // No group's principal is empty.
		key = kbin.AppendVarintString(key, name)
	}
	return string(key)
}

// newCaller describes a Client to the authorizer.
func newCaller(principal, host string, groups []string) auth.Caller {
	caller := auth.Caller{Principal: cmp.Or(principal, auth.Anonymous), Groups: groups}
	caller.Host, _ = netip.ParseAddr(strings.TrimPrefix(host, "/")) // Without an address, only ACLs for all hosts apply.
	return caller
}

// subscribe gives a member the shared subscription that matches its details.
func (all *subscriptions) subscribe(m *member) {
	key := subscriptionKey(m.Member)
	sub := all.byKey[key]
	if sub == nil {
		sub = &subscription{key: key, names: m.Topics, caller: newCaller(m.Principal, m.ClientHost, m.PrincipalGroups)}
		sub.pattern, sub.patternErr = compileRegex(m.Regex)
		all.byKey[sub.key], all.fresh = sub, false
	}
	sub.members++
	m.subscription = sub
}

// release undoes one subscribe.
func (all *subscriptions) release(sub *subscription) {
	if sub.members--; sub.members == 0 {
		delete(all.byKey, sub.key)
		all.fresh = false
	}
}

// refresh brings topics and hash up to date. It returns at once if they already are.
func (all *subscriptions) refresh(in Inputs) {
	topicsChanged := all.seenTopicChanges != in.TopicChanges
	if all.fresh && !topicsChanged {
		return
	}
	union := map[string]*metadata.Topic{}
	for _, sub := range all.byKey {
		if topicsChanged || sub.topics == nil {
			sub.resolve(in)
		}
		maps.Copy(union, sub.topics)
	}
	all.topics = nil
	for _, name := range slices.Sorted(maps.Keys(union)) {
		all.topics = append(all.topics, union[name])
	}
	all.hash, all.fresh, all.seenTopicChanges = hashTopics(all.topics), true, in.TopicChanges
}

// hashTopics returns a hash of the topics' IDs and partition counts. It is stored, so the way it is
// computed must not change. Otherwise every group would bump its epoch whenever its coordinator moved
// between releases.
func hashTopics(topics []*metadata.Topic) int64 {
	hash := fnv.New64a()
	for _, topic := range topics {
		hash.Write(topic.ID[:])
		hash.Write(binary.BigEndian.AppendUint32(nil, uint32(topic.PartitionCount)))
	}
	return int64(hash.Sum64())
}

// resolve finds the topics that the subscription names or matches.
func (sub *subscription) resolve(in Inputs) {
	image := in.Image
	sub.topics = map[string]*metadata.Topic{}
	for _, name := range sub.names {
		if topic := image.TopicNamed(name); topic != nil {
			sub.topics[name] = topic
		}
	}
	if sub.pattern == nil {
		return
	}
	for topic := range image.Topics() {
		if sub.pattern.MatchString(topic.Name) && in.Authorizer.Allows(image, sub.caller, kmsg.ACLOperationDescribe, auth.Topic(topic.Name)) {
			sub.topics[topic.Name] = topic
		}
	}
}
