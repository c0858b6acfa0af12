package web

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/admin"
)

type groupRow struct {
	kadm.ListedGroup
	Type   string
	Topics []string
	Lag    int64
}

func summarise(group kadm.ListedGroup, lag admin.GroupLag) groupRow {
	return groupRow{group, admin.TypeOf(group), slices.Sorted(maps.Keys(lag.ByTopic())), lag.Total()}
}

func (v *pageRequest) groups() (any, error) {
	listed, err := v.admin.ListGroups(v.ctx)
	v.reportError("Some groups may be missing: ", err)
	shown := paged(v, slices.DeleteFunc(listed.Sorted(), func(g kadm.ListedGroup) bool { return !v.matches(g.Group) }))
	var names []string
	for _, group := range shown {
		names = append(names, group.Group)
	}
	_, lags, err := readLag(v.ctx, v.ikada, names...)
	v.reportError("Some lag is unknown: ", err)
	var page struct{ Rows []groupRow }
	for _, group := range shown {
		page.Rows = append(page.Rows, summarise(group, lags[group.Group]))
	}
	return page, nil
}

func (v *pageRequest) group() (any, error) {
	name := v.Query.Get("group")
	groups, err := v.admin.ListGroups(v.ctx)
	group, exists := groups[name]
	if !exists {
		return nil, cmp.Or(err, fmt.Errorf("there is no group %q that you may see: %w", name, kerr.GroupIDNotFound))
	}
	described, lags, err := readLag(v.ctx, v.ikada, name)
	v.reportError("The members are not shown: ", described[name].Err)
	v.reportError("Some lag is unknown: ", err)
	return struct {
		groupRow
		Members []admin.Member
		Rows    []admin.PartitionLag
	}{summarise(group, lags[name]), described[name].Members, paged(v, lags[name].Partitions)}, nil
}
