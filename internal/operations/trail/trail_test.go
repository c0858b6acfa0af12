package trail

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/operations"
)

func TestALongValueIsCut(t *testing.T) {
	event := eventOf(audit.Changes, audit.Event{Changes: []audit.Change{{Name: "long", New: new(strings.Repeat("é", 2000))}, {Name: "short", Old: new("1")}}})
	assert.Equal(t, []audit.Change{{Name: "long", New: new(strings.Repeat("é", operations.MaxSentenceLength) + "…")}, {Name: "short", Old: new("1")}}, event.Changes)
}
