package web

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/admin"
)

type groupRow struct {
	kadm.ListedGroup
	Topics []string
	Lag    int64
}

func summarise(group kadm.ListedGroup, partitions []position) groupRow {
	row := groupRow{ListedGroup: group}
	for _, p := range partitions {
		row.Topics, row.Lag = append(row.Topics, p.Topic), row.Lag+p.Lag
	}
	if row.Topics = slices.Compact(row.Topics); slices.ContainsFunc(partitions, func(p position) bool { return p.Lag < 0 }) {
		row.Lag = -1
	}
	return row
}

func (v *visit) groups() (any, error) {
	listed, err := v.admin.ListGroups(v.ctx)
	v.complain("Some groups may be missing: ", err)
	shown := paged(v, slices.DeleteFunc(listed.Sorted(), func(g kadm.ListedGroup) bool { return !v.matches(g.Group) }))
	var names []string
	for _, group := range shown {
		names = append(names, group.Group)
	}
	found, err := positions(v.ctx, v.admin, names...)
	v.complain("Some lag is unknown: ", err)
	var page struct{ Rows []groupRow }
	for _, group := range shown {
		page.Rows = append(page.Rows, summarise(group, found[group.Group]))
	}
	return page, nil
}

type positionRow struct {
	position
	Owner admin.Member
}

func (v *visit) group() (any, error) {
	name := v.Query.Get("group")
	groups, err := v.admin.ListGroups(v.ctx)
	group, exists := groups[name]
	if !exists {
		return nil, cmp.Or(err, fmt.Errorf("there is no group %q that you may see: %w", name, kerr.GroupIDNotFound))
	}
	members, err := v.ikada.Members(v.ctx, name)
	v.complain("The members are not shown: ", err)
	found, err := positions(v.ctx, v.admin, name)
	v.complain("Some lag is unknown: ", err)
	page := struct {
		groupRow
		Members []admin.Member
		Rows    []positionRow
	}{groupRow: summarise(group, found[name]), Members: members}
	for _, p := range paged(v, found[name]) {
		row := positionRow{position: p}
		if i := slices.IndexFunc(members, func(m admin.Member) bool { return m.Owns.Lookup(p.Topic, p.Partition) }); i >= 0 {
			row.Owner = members[i]
		}
		page.Rows = append(page.Rows, row)
	}
	return page, nil
}
