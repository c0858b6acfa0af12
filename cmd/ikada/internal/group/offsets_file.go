package group

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ikada-io/ikada/cmd/ikada/internal/inputfile"
	"github.com/ikada-io/ikada/internal/operations/groups"
)

const maxFileBytes = 32 << 20

// csvForms are the two that kafka-consumer-groups.sh --export writes, for one group and for several.
const csvForms = "TOPIC,PARTITION,OFFSET or GROUP,TOPIC,PARTITION,OFFSET"

// separatorLine matches the text of a first line that tells Excel the separator.
var separatorLine = regexp.MustCompile(`^sep=[,;\t]`)

// exports holds a file's offsets by their group, which is "" if the file does not name it.
type exports map[string]groups.Export

func parseFile(in io.Reader) (exports, error) {
	text, err := inputfile.Text(in, maxFileBytes)
	switch trimmed := bytes.TrimSpace(text); {
	case err != nil:
		return nil, err
	case bytes.HasPrefix(text, []byte("PK\x03\x04")):
		return nil, errors.New("it is a workbook or another zip archive; save the sheet as CSV")
	case bytes.HasPrefix(trimmed, []byte("{")), bytes.HasPrefix(trimmed, []byte("[")):
		return parseJSON(text)
	}
	return parseCSV(text)
}

// parseJSON refuses an entry that lacks a number, since 0 in its place would rewind the group.
func parseJSON(text []byte) (exports, error) {
	var file struct {
		groups.Export
		Offsets []struct {
			groups.Offset
			Partition *int32 `json:"partition"`
			At        *int64 `json:"offset"`
		} `json:"offsets"`
		// Warnings are in an export from the JSON API.
		Warnings []string `json:"warnings"`
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&file)
	if mismatch, found := errors.AsType[*json.UnmarshalTypeError](err); found {
		err = fmt.Errorf("line %d: a %s does not belong there", 1+bytes.Count(text[:mismatch.Offset], []byte("\n")), mismatch.Value)
	} else if syntax, found := errors.AsType[*json.SyntaxError](err); found {
		err = fmt.Errorf("line %d: %w", 1+bytes.Count(text[:max(0, syntax.Offset-1)], []byte("\n")), err)
	} else if _, after := decoder.Token(); err == nil && !errors.Is(after, io.EOF) {
		err = errors.New("more follows its first object")
	}
	for i := 0; err == nil && i < len(file.Offsets); i++ {
		if entry := file.Offsets[i]; entry.Partition == nil || entry.At == nil {
			err = fmt.Errorf("entry %d of its offsets lacks a partition or an offset", i+1)
		} else {
			file.Export.Offsets = append(file.Export.Offsets, groups.Offset{Topic: entry.Topic, Partition: *entry.Partition, Offset: *entry.At, Metadata: entry.Metadata})
		}
	}
	if err != nil {
		return nil, fmt.Errorf(`%w; the form is {"offsets": [{"topic": "orders", "partition": 0, "offset": 1500}]}`, err)
	}
	return exports{file.Group: file.Export}, nil
}

// parseCSV also takes what a spreadsheet makes of such a file: other separators and line ends, a header, and empty rows
// and columns.
func parseCSV(text []byte) (exports, error) {
	if !bytes.Contains(text, []byte("\n")) {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	text = separatorLine.ReplaceAll(text, nil)
	reader := csv.NewReader(bytes.NewReader(text))
	reader.FieldsPerRecord = -1
	first, _, _ := bytes.Cut(bytes.TrimSpace(text), []byte("\n"))
	for _, separator := range ";\t" {
		if bytes.Count(first, []byte{byte(separator)}) > bytes.Count(first, []byte{byte(reader.Comma)}) {
			reader.Comma = separator
		}
	}
	all, columns := exports{}, 0
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, fmt.Errorf("%w; each line must be %s", err, csvForms)
		}
		for len(cells) > 0 && strings.TrimSpace(cells[len(cells)-1]) == "" {
			cells = cells[:len(cells)-1]
		}
		if len(cells) == 0 || isHeader(cells) {
			continue
		}
		if columns == 0 {
			columns = len(cells)
		}
		group, offset, err := parseRow(cells, columns)
		if err != nil {
			line, _ := reader.FieldPos(0)
			return nil, fmt.Errorf("line %d: %w; each line must be %s", line, err, csvForms)
		}
		all[group] = groups.Export{Group: group, Offsets: append(all[group].Offsets, offset)}
	}
}

func isHeader(cells []string) bool {
	titles := strings.ToLower(strings.Join(strings.Fields(strings.Join(cells, " ")), " "))
	return strings.TrimPrefix(titles, "group ") == "topic partition offset"
}

func parseRow(cells []string, columns int) (group string, offset groups.Offset, err error) {
	if len(cells) != 3 && len(cells) != 4 {
		return "", offset, fmt.Errorf("it has %d column(s)", len(cells))
	} else if len(cells) != columns {
		return "", offset, fmt.Errorf("it has %d columns, and the lines before it have %d", len(cells), columns)
	}
	if len(cells) == 4 {
		group, cells = cells[0], cells[1:]
	}
	partition, err := strconv.ParseUint(strings.TrimSpace(cells[1]), 10, 31)
	if err != nil {
		return "", offset, fmt.Errorf("%.40q is no partition number", cells[1])
	}
	at, err := strconv.ParseUint(strings.TrimSpace(cells[2]), 10, 63)
	if err != nil {
		return "", offset, fmt.Errorf("%.40q is no offset, which is written in digits only", cells[2])
	}
	return group, groups.Offset{Topic: strings.TrimSpace(cells[0]), Partition: int32(partition), Offset: int64(at)}, nil
}

// choose returns the offsets of the group that from names. Without it, they are those of the file's only group, or
// else those of the target.
func (all exports) choose(from, target string) (groups.Export, error) {
	names := slices.Sorted(maps.Keys(all))
	switch {
	case len(names) == 0:
		return groups.Export{}, errors.New("the file has no offsets")
	case from != "" && names[len(names)-1] == "":
		return groups.Export{}, errors.New("--from-group does not apply, because the file names no group")
	case from == "" && len(names) == 1:
		from = names[0]
	case from == "":
		from = target
	}
	export, found := all[from]
	if !found {
		return export, fmt.Errorf("the file has no offsets of group %q; choose one of its %d group(s), such as %q, with --from-group", from, len(names), names[0])
	}
	return export, nil
}
