package reassign

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/cmd/ikada/internal/inputfile"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/operations"
	clusterops "github.com/ikada-io/ikada/internal/operations/cluster"
)

const (
	maxFileBytes = 64 << 20
	fileExample  = `{"version":1,"partitions":[{"topic":"orders","partition":0,"replicas":[2,3,4]}]}`
	anyLogDir    = "any"
)

// file is the JSON that kafka-reassign-partitions takes.
type file struct {
	Version    int     `json:"version"`
	Partitions []entry `json:"partitions"`
}

// entry has pointers where a missing number, or a null, must not be taken for 0.
type entry struct {
	Topic     string   `json:"topic"`
	Partition *int32   `json:"partition"`
	Replicas  []*int32 `json:"replicas"`
	LogDirs   []string `json:"log_dirs,omitempty"`
}

// assignment is an entry of the file that has been validated, though not yet against the cluster.
type assignment struct {
	operations.Partition
	replicas []int32
	logDirs  []string
}

func parseFile(in io.Reader) ([]assignment, error) {
	text, err := inputfile.Text(in, maxFileBytes)
	if err != nil {
		return nil, err
	}
	f, err := decodeFile(text)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w; the form is %s", err, fileExample)
	case f.Version != 1:
		return nil, fmt.Errorf(`its "version" is %d, and only 1 is known`, f.Version)
	case len(f.Partitions) == 0:
		return nil, errors.New(`it lists no "partitions"`)
	}
	var assignments []assignment
	seen := map[operations.Partition]bool{}
	for i, e := range f.Partitions {
		a, err := e.check()
		if err == nil && seen[a.Partition] {
			err = fmt.Errorf("repeats %s", a.Partition)
		}
		if err != nil {
			return nil, fmt.Errorf("entry %d %w", i+1, err)
		}
		seen[a.Partition], assignments = true, append(assignments, a)
	}
	slices.SortFunc(assignments, func(a, b assignment) int { return a.Compare(b.Partition) })
	return assignments, nil
}

func decodeFile(text []byte) (file, error) {
	f := file{Version: 1}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&f)
	line := func(offset int64) int { return 1 + bytes.Count(text[:min(offset, int64(len(text)))], []byte("\n")) }
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return f, fmt.Errorf("line %d is not JSON: %w", line(syntax.Offset), err)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return f, fmt.Errorf("line %d: unexpected %s for %q", line(wrong.Offset), wrong.Value, cmp.Or(wrong.Field, "the whole file"))
	}
	switch {
	case errors.Is(err, io.EOF):
		return f, errors.New("it is empty")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return f, errors.New("it ends in the middle of the JSON")
	case err == nil && len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0:
		return f, fmt.Errorf("there is more text after the JSON that ends on line %d", line(decoder.InputOffset()))
	}
	return f, err
}

func (e entry) check() (assignment, error) {
	a := assignment{Partition: operations.Partition{Topic: strings.TrimSpace(e.Topic)}}
	switch {
	case a.Topic == "":
		return a, errors.New(`has no "topic"`)
	case e.Partition == nil:
		return a, errors.New(`has no "partition"`)
	case len(e.Replicas) == 0 || slices.Contains(e.Replicas, nil):
		return a, errors.New(`needs "replicas", a list of broker IDs`)
	case len(e.LogDirs) > 0 && len(e.LogDirs) != len(e.Replicas):
		return a, fmt.Errorf(`has %d "replicas" but %d "log_dirs"`, len(e.Replicas), len(e.LogDirs))
	}
	a.Index = *e.Partition
	seen := map[int32]bool{}
	for _, id := range e.Replicas {
		if seen[*id] {
			return a, fmt.Errorf("names broker %d twice", *id)
		}
		seen[*id], a.replicas = true, append(a.replicas, *id)
	}
	for _, dir := range e.LogDirs {
		a.logDirs = append(a.logDirs, strings.TrimSpace(dir))
	}
	return a, nil
}

// writeFile puts each partition on a line of its own, for editing.
func writeFile(out io.Writer, t clusterops.Targets, partitions []operations.Partition) error {
	var lines []string
	for _, p := range partitions {
		e := entry{Topic: p.Topic, Partition: &p.Index}
		for _, id := range t.Of(p) {
			e.Replicas = append(e.Replicas, &id)
		}
		var line strings.Builder
		if err := output.NewJSONEncoder(&line).Encode(e); err != nil {
			return err
		}
		lines = append(lines, "  "+strings.TrimSpace(line.String()))
	}
	_, err := fmt.Fprintf(out, "{\"version\":1,\"partitions\":[\n%s\n]}\n", strings.Join(lines, ",\n"))
	return err
}
