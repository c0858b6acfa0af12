package workload

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/internal/history"
)

func TestARecordThatHasChangedLosesItsName(t *testing.T) {
	keyless, keyed := history.Event{Value: "v"}, history.Event{Value: "v", Key: "k"}
	tombstone := history.Event{Value: "v", Key: "k", Tombstone: true}
	for name, c := range map[string]struct {
		sent   history.Event
		change func(*kgo.Record)
	}{
		"a null value":             {keyless, func(r *kgo.Record) { r.Value = nil }},
		"a value is a tombstone":   {keyed, func(r *kgo.Record) { r.Value = nil }},
		"another payload":          {keyed, func(r *kgo.Record) { r.Value = payload("w") }},
		"a tombstone has a value":  {tombstone, func(r *kgo.Record) { r.Value = payload("v") }},
		"a tombstone is empty":     {tombstone, func(r *kgo.Record) { r.Value = []byte{} }},
		"another key":              {keyed, func(r *kgo.Record) { r.Key = []byte("l") }},
		"another key is deleted":   {tombstone, func(r *kgo.Record) { r.Key = []byte("l") }},
		"a null key":               {keyed, func(r *kgo.Record) { r.Key = nil }},
		"a null key becomes empty": {keyless, func(r *kgo.Record) { r.Key = []byte{} }},
		"no header":                {keyless, func(r *kgo.Record) { r.Headers = nil }},
	} {
		r := recordOf(c.sent)
		assert.Equal(t, "v", ValueOf(r), name)
		c.change(r)
		assert.NotEqual(t, "v", ValueOf(r), name)
	}
}
