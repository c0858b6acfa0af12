package web

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/metadata"
)

func (v *pageRequest) overview() (any, error) {
	status, err := v.ikada.Status(v.ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(v.ctx, time.Second)
	defer cancel()
	histories, errs := make([][]admin.Sample, len(status.Brokers)), make([]error, len(status.Brokers))
	var asking sync.WaitGroup
	for i, b := range status.Brokers {
		if b.State == metadata.Live.String() {
			asking.Go(func() { histories[i], errs[i] = v.ikada.At(b.ID).Traffic(ctx) })
		}
	}
	asking.Wait()
	for i, err := range errs {
		v.reportError(fmt.Sprintf("The charts lack broker %d: ", status.Brokers[i].ID), err)
	}
	return struct {
		admin.Status
		Charts []chart
	}{status, charts(histories)}, nil
}

func (v *pageRequest) reassignments() (any, error) {
	status, err := v.ikada.Status(v.ctx)
	return struct{ Reassigning []admin.ReassignmentProgress }{paged(v, status.Reassigning)}, err
}

type treeEntry struct{ Name, Path, Data string }

func (v *pageRequest) metadata() (any, error) {
	at := path.Clean("/" + strings.TrimSpace(v.Query.Get("path")))
	node, err := v.ikada.Meta(v.ctx, at, 1)
	if err != nil {
		return nil, err
	}
	var page struct {
		Above, Children []treeEntry
		Data            string
	}
	for p := at; p != "/"; p = path.Dir(p) {
		page.Above = append([]treeEntry{{Name: path.Base(p), Path: p}}, page.Above...)
	}
	var data bytes.Buffer
	if node.Data != nil {
		err = json.Indent(&data, node.Data, "", "  ")
	}
	page.Data = data.String()
	for _, child := range paged(v, node.Children) {
		page.Children = append(page.Children, treeEntry{child.Name, path.Join(at, child.Name), fmt.Sprintf("%.120s", child.Data)})
	}
	return page, err
}
