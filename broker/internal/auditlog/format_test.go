package auditlog

import (
	"testing"

	"github.com/ikada-io/ikada/internal/testutil/golden"
)

func TestTheStoredShapesAreFrozen(t *testing.T) {
	golden.Shapes(t, map[string]any{"pending": pendingFile{}})
}
