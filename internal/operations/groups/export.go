package groups

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// Export is a group's offsets, in the form that an import takes.
type Export struct {
	Group   string   `json:"group,omitempty" doc:"The group that the offsets were exported from. An import does not use it."`
	Share   bool     `json:"share,omitempty" doc:"They are the start offsets of a share group. A group that an import creates is then one too."`
	Offsets []Offset `json:"offsets"`
}

// Offset is a group's offset in one partition.
type Offset struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Metadata  string `json:"metadata,omitempty" doc:"The text that the consumer committed with the offset."`
}

func (o Offset) key() operations.Partition {
	return operations.Partition{Topic: o.Topic, Index: o.Partition}
}

// maxMetadata is the default of offset.metadata.max.bytes, which counts UTF-16 units. A broker would refuse only the
// offsets with more, and store the others.
const maxMetadata = 4096

// ExportOffsets returns the offsets of a group, which may have members, in order. The warnings say what is left out.
func ExportOffsets(ctx context.Context, c *operations.Cluster, name string) (export Export, warnings []error, err error) {
	var o observed
	if o.group, err = lookUpExisting(ctx, c, name); err != nil && !o.refusedForTopics() {
		return export, nil, err
	}
	report, err := askHistory(ctx, c, c.Ikada.At(o.Coordinator), admin.LagQuery{Group: &name})
	if err != nil {
		warnings = append(warnings, historyWarning(err))
	} else if o.refusedForTopics() || len(report.Groups) > 0 && report.Groups[0].HidesTopics {
		warnings = append(warnings, errHiddenTopics)
	}
	offsets, err := o.offsets(ctx, c)
	export = Export{name, o.Type == admin.ShareGroup, listOffsets(offsets)}
	var binary int
	for i := range export.Offsets {
		if !utf8.ValidString(export.Offsets[i].Metadata) {
			binary, export.Offsets[i].Metadata = binary+1, ""
		}
	}
	if binary > 0 {
		warnings = append(warnings, fmt.Errorf("the metadata of %d offset(s) is not UTF-8, and is left out", binary))
	}
	return export, warnings, err
}

func listOffsets(offsets map[string]map[int32]admin.GroupOffset) []Offset {
	list := []Offset{}
	for _, topic := range slices.Sorted(maps.Keys(offsets)) {
		for _, index := range slices.Sorted(maps.Keys(offsets[topic])) {
			list = append(list, Offset{topic, index, offsets[topic][index].At, offsets[topic][index].Metadata})
		}
	}
	return list
}

// PlanImport checks offsets for a group, which need not exist yet, and changes nothing. An offset outside its log is
// refused or, with clamp, moved to the nearer end. The group's offsets in other partitions stay.
func PlanImport(ctx context.Context, c *operations.Cluster, name string, export Export, clamp bool) (Plan, error) {
	byTopic, err := checkOffsets(export.Offsets)
	if err != nil {
		return Plan{}, err
	}
	t, err := openTarget(ctx, c, name, export.Share)
	if err != nil {
		return Plan{}, err
	}
	for _, topic := range slices.Sorted(maps.Keys(byTopic)) {
		partitions := slices.Sorted(maps.Keys(byTopic[topic]))
		spans, err := c.Locate(ctx, topic, partitions, operations.Position{})
		if err != nil {
			return Plan{}, err
		}
		for _, index := range partitions {
			offset, log := byTopic[topic][index], spans[index]
			if clamp {
				offset.Offset = min(max(offset.Offset, log.Start), log.End)
			} else if err := checkWithin(offset.key(), offset.Offset, log); err != nil {
				return Plan{}, Refusal{err, OutsideLog}
			}
			change := t.change(topic, index, offset.Offset)
			if !t.Share { // A share group has no metadata.
				change.Metadata = offset.Metadata
			}
			t.add(change, log)
		}
	}
	return t.Plan, t.checkType(ctx, c)
}

// checkOffsets makes the checks that need no cluster, and returns the offsets by topic and partition.
func checkOffsets(offsets []Offset) (map[string]map[int32]Offset, error) {
	if len(offsets) == 0 {
		return nil, operations.Invalid("there are no offsets to commit")
	}
	byTopic := map[string]map[int32]Offset{}
	for _, o := range offsets {
		var problem error
		switch earlier, repeated := byTopic[o.Topic][o.Partition]; {
		case o.Topic == "":
			problem = errors.New("has no topic")
		case o.Offset < 0:
			problem = fmt.Errorf("is %d, and must not be negative", o.Offset)
		case repeated && earlier != o:
			problem = fmt.Errorf("is given twice, as %d and as %d", earlier.Offset, o.Offset)
		case len(utf16.Encode([]rune(o.Metadata))) > maxMetadata:
			problem = fmt.Errorf("has more than %d characters of metadata", maxMetadata)
		}
		if problem != nil {
			return nil, operations.Invalid("the offset of %s %v", o.key(), problem)
		}
		if byTopic[o.Topic] == nil {
			byTopic[o.Topic] = map[int32]Offset{}
		}
		byTopic[o.Topic][o.Partition] = o
	}
	return byTopic, nil
}
