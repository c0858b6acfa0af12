package machine

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// joinRequest is a JoinGroup request, copied out of the connection's buffer.
type joinRequest struct {
	ticket  Ticket
	version int16
	// id is the member ID. generatedID means that the request had none, so the coordinator made one.
	id           string
	generatedID  bool
	protocolType string
	record.Member
}

// needsMemberID reports whether the client must first be told its member ID, and then join again with
// it (KIP-394). That way, a client that keeps retrying leaves no abandoned members behind.
func (j *joinRequest) needsMemberID() bool {
	return j.generatedID && j.InstanceID == "" && j.version >= 4
}

// JoinGroup handles a JoinGroup request. Unless it returns an error, the ticket gets a reply from
// this step or a later one.
func (s *Step) JoinGroup(client Client, req *kmsg.JoinGroupRequest, ticket Ticket) error {
	j := s.newJoinRequest(client, req, ticket)
	if err := cmp.Or(checkGroupID(req.Group), s.checkJoinRequest(j, req), s.checkGroupLimit(req.Group)); err != nil {
		return err
	}
	g := s.find(req.Group)
	if !j.generatedID && (g == nil || g.empty() && g.pendingMembers[j.id].IsZero()) {
		return kerr.UnknownMemberID
	}
	if j.protocolType == "" || !j.Classic() {
		return kerr.InconsistentGroupProtocol
	}
	if g = s.create(req.Group); g.empty() {
		s.convertEmptyToClassic()
	}
	server, ok := g.protocol.(classicSupport)
	if !ok {
		return kerr.InconsistentGroupProtocol
	}
	return server.join(s, j)
}

func (s *Step) newJoinRequest(client Client, req *kmsg.JoinGroupRequest, ticket Ticket) *joinRequest {
	j := &joinRequest{
		ticket:       ticket,
		version:      req.Version,
		id:           req.MemberID,
		generatedID:  req.MemberID == "",
		protocolType: req.ProtocolType,
		Member: record.Member{
			InstanceID:       orEmpty(req.InstanceID),
			ClientID:         client.ID,
			ClientHost:       client.Host,
			SessionTimeout:   millis(req.SessionTimeoutMillis),
			RebalanceTimeout: millis(req.RebalanceTimeoutMillis),
		},
	}
	if req.Version == 0 || j.RebalanceTimeout < 0 {
		j.RebalanceTimeout = j.SessionTimeout
	}
	if j.generatedID {
		j.id = fmt.Sprintf("%.255s-%s", cmp.Or(j.InstanceID, client.ID), s.config.NewID())
	}
	for _, offered := range req.Protocols[:min(len(req.Protocols), maxProtocols)] {
		if !slices.ContainsFunc(j.Protocols, func(p record.Protocol) bool { return p.Name == offered.Name }) {
			j.Protocols = append(j.Protocols, record.Protocol{Name: offered.Name, Metadata: bytes.Clone(offered.Metadata)})
		}
	}
	return j
}

func (s *Step) checkJoinRequest(j *joinRequest, req *kmsg.JoinGroupRequest) error {
	if j.SessionTimeout < s.config.MinSessionTimeout || j.SessionTimeout > s.config.MaxSessionTimeout {
		return kerr.InvalidSessionTimeout
	}
	if len(req.Protocols) > maxProtocols {
		return kafkaerr.New(kerr.InvalidRequest, "the member offers %d protocols, and the limit is %d", len(req.Protocols), maxProtocols)
	}
	size, longestName := 0, j.protocolType
	for _, protocol := range j.Protocols {
		size += len(protocol.Metadata)
		if len(protocol.Name) > len(longestName) {
			longestName = protocol.Name
		}
	}
	return cmp.Or(
		checkLength(kerr.InvalidRequest, "member ID", j.id, maxNameBytes),
		checkLength(kerr.InvalidRequest, "instance ID", j.InstanceID, maxNameBytes),
		checkLength(kerr.InvalidRequest, "protocol type or name", longestName, maxNameBytes),
		checkMemberSize(size),
	)
}

// checkJoin rejects a member that the group has no room for, or that shares no protocol with the
// others. replaced is the member whose place it takes, or nil.
func (ms *memberSet) checkJoin(j *joinRequest, replaced *member, protocolType string, memberLimit int) error {
	if err := ms.checkCapacity(replaced, memberSize(j.id, j.Member), memberLimit); err != nil {
		return err
	}
	if ms.size() > 0 && j.protocolType != protocolType || !ms.supportsProtocols(j.Protocols, replaced) {
		return kerr.InconsistentGroupProtocol
	}
	return nil
}

func (s *Step) replyMemberIDRequired(j *joinRequest) {
	resp := kmsg.NewPtrJoinGroupResponse()
	resp.ErrorCode, resp.MemberID = kerr.MemberIDRequired.Code, j.id
	s.reply(j.ticket, resp)
}

// SyncGroup handles a SyncGroup request. Unless it returns an error, the ticket gets a reply from
// this step or a later one.
func (s *Step) SyncGroup(req *kmsg.SyncGroupRequest, ticket Ticket) error {
	server, m, err := s.findClassicMember(req.Group, req.MemberID, req.InstanceID)
	if err != nil {
		return err
	}
	return server.sync(s, m, req, ticket)
}

// checkProtocol checks the protocol type and name in a SyncGroup request, if it has them (KIP-559).
func checkProtocol(req *kmsg.SyncGroupRequest, protocolType, name string) error {
	if req.ProtocolType != nil && *req.ProtocolType != protocolType || req.Protocol != nil && *req.Protocol != name {
		return kerr.InconsistentGroupProtocol
	}
	return nil
}

// Heartbeat renews the session of a member that uses the classic protocol.
func (s *Step) Heartbeat(req *kmsg.HeartbeatRequest) error {
	server, m, err := s.findClassicMember(req.Group, req.MemberID, req.InstanceID)
	if err != nil {
		return err
	}
	return server.heartbeat(s, m, req.Generation)
}

// findClassicMember finds the sender of a SyncGroup or Heartbeat, and the group that serves it.
func (s *Step) findClassicMember(group, id string, instance *string) (classicSupport, *member, error) {
	if err := checkGroupID(group); err != nil {
		return nil, nil, err
	}
	g := s.find(group)
	if g == nil {
		return nil, nil, kerr.UnknownMemberID
	}
	m, err := g.members().validateMember(id, orEmpty(instance))
	if err != nil {
		return nil, nil, err
	}
	server, ok := g.protocol.(classicSupport)
	if !ok || !m.Classic() {
		return nil, nil, kerr.UnknownMemberID
	}
	return server, m, nil
}

// LeaveGroup removes members of a classic or consumer group, in one rebalance.
func (s *Step) LeaveGroup(group string, leavers []kmsg.LeaveGroupRequestMember) ([]kmsg.LeaveGroupResponseMember, error) {
	if err := checkGroupID(group); err != nil {
		return nil, err
	}
	g := s.find(group)
	var results []kmsg.LeaveGroupResponseMember
	var leaving []*member
	seen := map[*member]bool{}
	for _, leaver := range leavers {
		m, err := s.findLeaver(leaver)
		if m != nil && !seen[m] {
			seen[m] = true
			leaving = append(leaving, m)
		}
		results = append(results, kmsg.LeaveGroupResponseMember{
			MemberID: leaver.MemberID, InstanceID: leaver.InstanceID, ErrorCode: kafkaerr.Code(err),
		})
	}
	if g != nil {
		g.removeMembers(s, leaving)
	}
	return results, nil
}

// findLeaver finds a member that is to leave. An administrator may name a static member by its
// instance ID alone. A pending member ID is removed here, and the result is then nil with no error.
func (s *Step) findLeaver(leaver kmsg.LeaveGroupRequestMember) (*member, error) {
	g, instance := s.group, orEmpty(leaver.InstanceID)
	if g == nil {
		return nil, kerr.UnknownMemberID
	}
	if _, ok := g.protocol.(classicSupport); !ok {
		return nil, kerr.UnknownMemberID
	}
	if _, ok := g.pendingMembers[leaver.MemberID]; ok {
		delete(g.pendingMembers, leaver.MemberID)
		return nil, nil
	}
	if m := g.members().byInstance[instance]; m != nil && leaver.MemberID == "" {
		return m, nil
	}
	return g.members().validateMember(leaver.MemberID, instance)
}
