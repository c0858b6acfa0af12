package config

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// maxGroupValueBytes limits a group's override, because each of many groups may have its own in the metadata.
const maxGroupValueBytes = 1024

// Group is the configuration in force for one group. A group reads only the part for its own type, and
// a classic group reads none.
type Group struct {
	Consumer Membership
	Share    ShareGroup
	Streams  StreamsGroup
}

// Membership is the timing of a group whose coordinator computes the assignment.
type Membership struct {
	SessionTimeout, HeartbeatInterval time.Duration
	// AssignmentInterval is the least time between two computations of the target assignment.
	AssignmentInterval time.Duration
}

// ShareGroup is the configuration of a share group (KIP-932).
type ShareGroup struct {
	Membership
	RecordLockDuration                 time.Duration
	DeliveryCountLimit, MaxRecordLocks int32
	AutoOffsetReset                    OffsetReset
	ReadCommitted, RenewEnabled        bool
	// DeadLetterTopic is empty if the group has none (KIP-1191).
	DeadLetterTopic string
	DeadLetterCopy  bool
}

// StreamsGroup is the configuration of a Streams group (KIP-1071).
type StreamsGroup struct {
	Membership
	StandbyReplicas                           int32
	InitialRebalanceDelay, TaskOffsetInterval time.Duration
	AcceptableRecoveryLag                     int64
	RackAwareTags                             []string
}

// Group returns the broker's defaults with a group's overrides applied. The result must not be modified.
// For a group without overrides it costs nothing. Otherwise it parses them, so requests use a cache.
//
// An override that lies beyond this broker's bounds counts as the nearer bound. That happens when the bounds
// have changed since it was set, or differ from the controller's.
func (s *Settings) Group(overrides map[string]string) *Group {
	if len(overrides) == 0 {
		return &s.group
	}
	group := s.group
	for key, text := range overrides {
		if row := byGroupName[key]; row != nil && row.assignGroup != nil {
			if value, _, ok := row.parse(text); ok {
				if bound := s.crossedBound(row, value); bound != nil {
					value = s.values[bound.index]
				}
				row.assignGroup(&group, value)
			}
		}
	}
	return &group
}

// crossedBound returns the setting whose bound a group's value for row lies beyond, or nil if there is none.
func (s *Settings) crossedBound(row *setting, value any) *setting {
	switch {
	case row.least != nil && magnitude(value) < magnitude(s.values[row.least.index]):
		return row.least
	case row.most != nil && magnitude(value) > magnitude(s.values[row.most.index]):
		return row.most
	}
	return nil
}

// magnitude makes the values of a setting with bounds comparable. Each is a count or a duration.
func magnitude(value any) int64 {
	if count, isCount := value.(int32); isCount {
		return int64(count)
	}
	return int64(value.(time.Duration))
}

// CheckGroup returns a group's overrides in their normal spelling, or an INVALID_CONFIG refusal.
func (s *Settings) CheckGroup(overrides map[string]string) (map[string]string, error) {
	normalised := make(map[string]string, len(overrides))
	for _, key := range slices.Sorted(maps.Keys(overrides)) {
		row := byGroupName[key]
		if row == nil {
			return nil, kafkaerr.New(kerr.InvalidConfig, "unknown group setting %s; %s", quote(key), groupKeyAdvice(key))
		}
		if size := len(overrides[key]); size > maxGroupValueBytes {
			return nil, kafkaerr.New(kerr.InvalidConfig, "the value of group setting %s has %d bytes, and the limit is %d", key, size, maxGroupValueBytes)
		}
		value, normal, err := row.readOverride("group", key, overrides[key])
		if err != nil && (row.least != nil || row.most != nil) {
			return nil, kafkaerr.New(kerr.InvalidConfig, "invalid group setting %s=%s: it must be %s", key, quote(overrides[key]), s.boundsOf(row))
		}
		if err != nil {
			return nil, err
		}
		if bound := s.crossedBound(row, value); bound != nil {
			return nil, kafkaerr.New(kerr.InvalidConfig, "group setting %s=%s is out of the bounds that the brokers set, with %s=%s",
				key, normal, bound.key(), s.describe(bound).Value)
		}
		normalised[key] = normal
	}
	group := s.Group(normalised)
	for i, timing := range []Membership{group.Consumer, group.Share.Membership, group.Streams.Membership} {
		heartbeat, session := memberships[i].heartbeatInterval.groupName, memberships[i].sessionTimeout.groupName
		if timing.HeartbeatInterval >= timing.SessionTimeout && (normalised[heartbeat] != "" || normalised[session] != "") {
			return nil, kafkaerr.New(kerr.InvalidConfig, "%s=%d must be below %s=%d",
				heartbeat, timing.HeartbeatInterval.Milliseconds(), session, timing.SessionTimeout.Milliseconds())
		}
	}
	return normalised, nil
}

// boundsOf describes the values that this broker's bounds leave to a group. Every setting without a lower bound starts at 0.
func (s *Settings) boundsOf(row *setting) string {
	cite := func(bound *setting) string { return fmt.Sprintf("%s (%s)", s.describe(bound).Value, bound.key()) }
	least, most := "0", strconv.Itoa(math.MaxInt32)
	if row.least != nil {
		least = cite(row.least)
	}
	if row.most != nil {
		most = cite(row.most)
	}
	return "a whole number from " + least + " to " + most
}

func groupKeyAdvice(key string) string {
	if row := byKey[key]; row != nil && row.groupName != "" {
		return "it is a broker's setting, and a group overrides it with " + row.groupName
	}
	return suggest(key, nearest(key, slices.Collect(maps.Keys(byGroupName))))
}
