package group

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (r *rig) deleteGroup(id string) int16 {
	resp := send[*kmsg.DeleteGroupsResponse](r, &kmsg.DeleteGroupsRequest{Version: 2, Groups: []string{id, id}})
	require.Len(r.t, resp.Groups, 1)
	return resp.Groups[0].ErrorCode
}

func TestUnknownGroupIsDead(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		for version, want := range []*kerr.Error{6: kerr.GroupIDNotFound} {
			described := r.describe(int16(version))
			r.expect(want, described.ErrorCode)
			require.Equal(r.t, "Dead", described.State)
		}
		r.expect(kerr.GroupIDNotFound, r.describeConsumers().ErrorCode)
	})
}

func TestOnlyAStableGroupShowsItsProtocol(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		expectState := func(state string) {
			described := r.describe(6)
			require.Equal(r.t, state, described.State)
			require.NotEmpty(r.t, described.Members[0].MemberAssignment, "the last assignment")
			require.Equal(r.t, state == "Stable", described.Protocol != "")
			// This is the error on which Java's admin client tries DescribeGroups instead.
			r.expect(kerr.GroupIDNotFound, r.describeConsumers().ErrorCode)
		}
		member := r.form(joinRequest(""))
		expectState("Stable")
		start[joined](r, joinRequest(""))
		expectState("PreparingRebalance")
		send[joined](r, joinRequest(member.MemberID))
		expectState("CompletingRebalance")
	})
}

func TestListFilters(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		classic, modern := joinRequest(""), r.beatRequest("a", 0)
		classic.Group, modern.Group = "classic", "modern"
		r.form(classic)
		send[beat](r, modern)
		r.commit("t", 1)
		require.Equal(r.t, []kmsg.ListGroupsResponseGroup{
			{Group: "classic", ProtocolType: "consumer", GroupState: "Stable", GroupType: "classic"},
			{Group: "g", GroupState: "Empty", GroupType: "classic"},
			{Group: "modern", ProtocolType: "consumer", GroupState: "Stable", GroupType: "consumer"},
		}, send[*kmsg.ListGroupsResponse](r, &kmsg.ListGroupsRequest{Version: 5}).Groups)
		require.Equal(r.t, []string{"classic", "modern"}, r.list(kmsg.ListGroupsRequest{StatesFilter: []string{" STABLE", "Dead"}}))
		require.Equal(r.t, []string{"classic"}, r.list(kmsg.ListGroupsRequest{StatesFilter: []string{"stable"}, TypesFilter: []string{"Classic"}}))
		require.Empty(r.t, r.list(kmsg.ListGroupsRequest{TypesFilter: []string{"share"}}))
	})
}

func TestOnlyAnEmptyGroupIsDeleted(t *testing.T) {
	eachProtocol(t, nil, func(r *rig, _, leave func()) {
		r.expect(kerr.NonEmptyGroup, r.deleteGroup("g"))
		leave()
		r.expect(nil, r.deleteGroup("g"))
		for range 2 {
			r.expect(kerr.GroupIDNotFound, r.deleteGroup("g"))
			require.Empty(r.t, r.offsets())
			r.failOver()
		}
	})
}
