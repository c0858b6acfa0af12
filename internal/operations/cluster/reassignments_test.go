package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

func TestProgressThatAnAbsentBrokerWouldTellIsUnknown(t *testing.T) {
	move := func(from, to int32) admin.ReassignmentProgress {
		return admin.ReassignmentProgress{Reassignment: admin.Reassignment{From: []int32{from}, To: []int32{to}, Bytes: 9}, Copied: 4}
	}
	all := ProgressOf(admin.Status{
		Brokers:     []admin.Broker{{ID: 1, State: live}, {ID: 2, State: live}, {ID: 3, State: live, Silent: true}, {ID: 4, State: operations.Fenced}},
		Reassigning: []admin.ReassignmentProgress{move(1, 2), move(1, 3), move(4, 2)},
	})
	assert.Equal(t, []Progress{
		{Move: all[0].Move, Bytes: new(int64(9)), Copied: new(int64(4)), WaitsFor: []int32{}},
		{Move: all[1].Move, Bytes: new(int64(9)), WaitsFor: []int32{3}},
		{Move: all[2].Move, WaitsFor: []int32{4}},
	}, all)
	bytes, copied := TotalProgress(all[:2])
	assert.EqualValues(t, 18, *bytes)
	assert.Nil(t, copied)
}
