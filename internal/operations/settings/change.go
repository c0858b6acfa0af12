package settings

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/operations"
)

// Edit sets one override, or drops it if Value is nil. The value may be in human units.
type Edit struct {
	Name  string
	Value *string
}

type wireEdit = kmsg.IncrementalAlterConfigsRequestResourceConfig

// Change makes all of the edits or none, and returns the settings in force afterwards. If they are changed but cannot be
// read back, it returns the values that it has set, and the cause as unread.
func (r Resource) Change(ctx context.Context, before InForce, edits []Edit) (after InForce, unread, err error) {
	exact, err := r.send(ctx, before, edits, false)
	if err != nil {
		return nil, nil, err
	}
	if after, err = r.Read(ctx); err == nil {
		return after, nil, nil
	}
	after = InForce{}
	for _, edit := range exact {
		if edit.Value != nil {
			after[edit.Name] = Entry{Name: edit.Name, Value: edit.Value, Source: r.source}
		}
	}
	return after, fmt.Errorf("the settings of %s are changed, but cannot be read back\n%w", r.title, err), nil
}

// send has the cluster check or make edits, and returns them with exact values.
func (r Resource) send(ctx context.Context, before InForce, edits []Edit, validateOnly bool) (exact []wireEdit, err error) {
	for _, edit := range edits {
		if edit.Value == nil {
			if err := r.checkReset(before, edit.Name); err != nil {
				return nil, err
			}
			exact = append(exact, wireEdit{Name: edit.Name, Op: kmsg.IncrementalAlterConfigOpDelete})
			continue
		}
		value, err := Exact(edit.Name, *edit.Value)
		if err != nil {
			return nil, fmt.Errorf("cannot change the settings of %s: %w", r.title, err)
		}
		exact = append(exact, wireEdit{Name: edit.Name, Op: kmsg.IncrementalAlterConfigOpSet, Value: &value})
	}
	if err := r.alter(ctx, exact, validateOnly); err != nil {
		return nil, fmt.Errorf("cannot change the settings of %s: %w", r.title, err)
	}
	return exact, nil
}

// checkReset is needed because a broker would take a mistyped name for an override that is already gone.
func (r Resource) checkReset(inForce InForce, name string) error {
	if entry := inForce[name]; entry.Source == r.source && !r.Overrides(entry) {
		return operations.Invalid("%s overrides %s as %s; unset that", r.title, name, entry.ConfigSynonyms[0].Name)
	}
	return r.CheckName(inForce, name)
}

// CheckName fails unless the resource has a setting of this name.
func (r Resource) CheckName(inForce InForce, name string) error {
	if _, known := inForce[name]; known {
		return nil
	}
	if near, found := operations.NearName(name, slices.Sorted(maps.Keys(inForce))); found {
		return operations.Invalid("%s has no setting %q; did you mean %q?", r.title, name, near)
	}
	return operations.Invalid("%s has no setting %.300q", r.title, name)
}
