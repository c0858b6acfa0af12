package group

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/operations/groups"
)

func TestEachFormOfAFileGivesTheSameOffsets(t *testing.T) {
	want := []groups.Offset{{Topic: "orders", Partition: 0, Offset: 1500}, {Topic: "orders", Partition: 1, Offset: 7}}
	for _, text := range []string{
		"orders,0,1500\norders,1,7\n\n",
		"\"a,b\",\"orders\",0,1500\n\"a,b\",\"orders\",1,7",
		"\uFEFFTopic;Partition;Offset;\r\n;;;\r\norders;0;1500;\r\norders; 1; 7;\r\n",
		"orders,0,1500\rorders,1,7\r",
		"sep=;\r\norders;0;1500\r\norders;1;7\r\n",
		"GROUP\tTOPIC\tPARTITION\tOFFSET\ng\torders\t0\t1500\ng\torders\t1\t7\n",
		`{"group": "g", "offsets": [{"topic": "orders", "partition": 0, "offset": 1500}, {"offset": 7, "topic": "orders", "partition": 1}]}`,
		`{"warnings": ["from the API"], "offsets": [{"topic": "orders", "partition": 0, "offset": 1500}, {"offset": 7, "topic": "orders", "partition": 1}]}`,
	} {
		all, err := parseFile(strings.NewReader(text))
		require.NoError(t, err, text)
		export, err := all.choose("", "target")
		require.NoError(t, err, text)
		assert.Equal(t, want, export.Offsets, text)
	}
}

func TestADoubtfulFileIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"orders,0,5\norders,1,1,500": "line 2: it has 4 columns, and the lines before it have 3",
		"orders,0,\"1,500\"":         `line 1: "1,500" is no offset`,
		"orders;0;1.5E+10":           `"1.5E+10" is no offset`,
		"PK\x03\x04":                 "save the sheet as CSV",
		"{\"offsets\": [\n{},\n]}":   "line 3: invalid character",
		"orders,0,-1":                `"-1" is no offset`,
		"orders,0,":                  "it has 2 column(s)",
		"offset,partition,topic":     `"partition" is no partition number`,
		`{"offsets": [{"topic": "orders", "partition": 0}]}`:                        "entry 1 of its offsets lacks a partition or an offset",
		`{"offsets": [{"topic": "orders", "partition": 0, "ofset": 1}]}`:            `unknown field "ofset"`,
		"{\"offsets\":\n[{\"topic\": \"a\", \"partition\": 0, \"offset\": \"1\"}]}": "line 2: a string does not belong there",
		`{"offsets": []} {"offsets": []}`:                                           "more follows",
	} {
		_, err := parseFile(strings.NewReader(text))
		assert.ErrorContains(t, err, want, text)
	}
}
