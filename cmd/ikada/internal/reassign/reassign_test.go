package reassign

import (
	"encoding/binary"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = `{"version":1,"partitions":[
{"topic":"b","partition":0,"replicas":[2,0],"log_dirs":["any","/data"]},
{"topic":"a","partition":1,"replicas":[3]}]}`
	want := []assignment{
		{operations.Partition{Topic: "a", Index: 1}, []int32{3}, nil},
		{operations.Partition{Topic: "b"}, []int32{2, 0}, []string{"any", "/data"}},
	}
	wide, err := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\uFEFF"+clean)))
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean":      clean,
		"Notepad":    "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n") + "\r\n\r\n",
		"PowerShell": string(wide),
		"spaces":     "\n " + strings.NewReplacer(",", " ,\t", `"a"`, `" a "`, `"any"`, `"any "`).Replace(clean),
		"capitals":   strings.ReplaceAll(clean, "topic", "Topic"),
		"no version": strings.ReplaceAll(clean, `"version":1,`, ""),
	} {
		got, err := parseFile(strings.NewReader(text))
		assert.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestBadFiles(t *testing.T) {
	with := func(entries string) string { return `{"partitions":[` + entries + `]}` }
	const good = `{"topic":"t","partition":0,"replicas":[1]}`
	for text, want := range map[string]string{
		" \n":                        "it is empty",
		`{"partitions":[`:            "ends in the middle",
		"Current assignment\n{}":     "line 1 is not JSON",
		with(good + ",\n"):           "line 2 is not JSON",
		with(good) + "\n" + good:     "more text after the JSON that ends on line 1",
		"[]":                         `unexpected array for "the whole file"`,
		`{"topics":[{"topic":"t"}]}`: `unknown field "topics"`,
		`{"version":2}`:              `"version" is 2`,
		with(""):                     `no "partitions"`,
		with(good + "," + good):      `entry 2 repeats partition 0 of "t"`,

		with(`{"partition":0,"replicas":[1]}`):                                  `entry 1 has no "topic"`,
		with(`{"topic":"t","replicas":[1]}`):                                    `has no "partition"`,
		with(`{"topic":"t","partition":0,"replicas":[]}`):                       `needs "replicas"`,
		with(`{"topic":"t","partition":0,"replicas":[1,null]}`):                 `needs "replicas"`,
		with(`{"topic":"t","partition":0,"replicas":[1,1]}`):                    "names broker 1 twice",
		with(`{"topic":"t","partition":4294967296}`):                            `unexpected number 4294967296 for "partitions.partition"`,
		with(`{"topic":"t","partition":0,"replicas":[1,2],"log_dirs":["any"]}`): `2 "replicas" but 1 "log_dirs"`,
	} {
		_, err := parseFile(strings.NewReader(text))
		assert.ErrorContains(t, err, want, text)
	}
}

func TestTheDefaultThrottleCanBeTypedAsItIsShown(t *testing.T) {
	var typed output.Rate
	assert.NoError(t, typed.Set(defaultThrottle.String()))
	assert.Equal(t, defaultThrottle, typed)
}

func TestDisplay(t *testing.T) {
	progress := func(partition int32, copied int64) admin.ReassignmentProgress {
		return admin.ReassignmentProgress{Reassignment: admin.Reassignment{Topic: "t", Partition: partition, To: []int32{2}, Bytes: 999}, Copied: copied}
	}
	var out strings.Builder
	d := newDisplay(&out, true)
	d.show(admin.Status{}, []admin.ReassignmentProgress{progress(0, 500), progress(1, 0)})
	assert.Regexp(t, `0/2 moved, 1.5KiB to go +25%`, out.String())
	d.show(admin.Status{}, []admin.ReassignmentProgress{progress(1, 999)})
	assert.Regexp(t, `1/2 moved, 0B to go +99%`, out.String())
	d.Finish()
	assert.Regexp(t, `2/2 moved +100%`, out.String())

	out.Reset()
	d = newDisplay(&out, false)
	for range 2 {
		d.show(admin.Status{Brokers: []admin.Broker{{ID: 2, State: operations.Fenced}, {ID: 3, State: operations.Fenced}}}, []admin.ReassignmentProgress{progress(0, 0)})
	}
	d.Finish()
	assert.Equal(t, "ikada: broker 2 is down, and reassignments to it may have to wait for its return\n", out.String())
}
