//go:build compat

// Package franzgo_test runs the tests that franz-go's authors wrote for their client against Ikada.
package franzgo_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/test/compat/internal/testbed"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// records is how many records each chain of groups carries, in place of the authors' 500,000.
const records = "20000"

// notApplicable gives the reason for each test that is left out. Any other test that skips itself is a failure.
var notApplicable = map[string]string{
	"TestSCRAMAuth":                            "it needs a cluster with SASL, which the package security has",
	"TestSCRAMAuthBadCredentials":              "the same",
	"TestOAuthAuth":                            "it presents an unsigned token, and the package security has signed ones",
	"TestIssueProduceBrokerTooOldFailsRecords": "it needs a broker that does not advertise Produce v2, as Ikada and Kafka do",
	"Test848RegexBrokerResolves":               "it stops at the second topic that it reads, which may be __consumer_offsets instead of its own",
}

// mustPass guards against a run that passes by running nothing that matters.
var mustPass = []string{
	"TestClient_Produce", "TestTxnEtl", "TestGroupSimple",
	"TestGroupETL/range", "TestGroupETL/cooperative-sticky", "TestGroupETL/cooperative-sticky/static",
	"TestGroupETL/range/848", "TestGroupETL/sticky/848", "TestGroupETL/sticky/848/static",
}

func TestFranzGoPassesItsOwnTests(t *testing.T) {
	bed := testbed.Start(t, testbed.QuickGroups)
	skipped := "^(" + strings.Join(slices.Sorted(maps.Keys(notApplicable)), "|") + ")$"
	command := harness.Command(t.Context(), "go", "test", "-json", "-count=1", "-vet=off", "-timeout=8m", "-parallel=8",
		"-skip", skipped, "github.com/twmb/franz-go/pkg/kgo")
	command.Env = append(command.Environ(), "KGO_SEEDS="+bed.Bootstrap(), "KGO_TEST_RECORDS="+records, "KGO_LOG_LEVEL=none")
	var stderr strings.Builder
	command.Stderr = &stderr
	events, runErr := command.Output()

	outcomes, outputs := readEvents(t, events)
	for _, test := range slices.Sorted(maps.Keys(outcomes)) {
		assert.Equal(t, "pass", outcomes[test], "%s\n%s", test, outputs[test])
	}
	assert.Subset(t, slices.Collect(maps.Keys(outcomes)), mustPass)
	assert.NoError(t, runErr, &stderr)
	t.Logf("%d tests and subtests ran", len(outcomes)-1)
}

// readEvents returns the last action and the end of the output of each test. The package itself is the test "".
func readEvents(t *testing.T, events []byte) (outcomes, outputs map[string]string) {
	outcomes, outputs = map[string]string{}, map[string]string{}
	for decoder := json.NewDecoder(bytes.NewReader(events)); decoder.More(); {
		var event struct{ Action, Test, Output string }
		require.NoError(t, decoder.Decode(&event))
		if event.Output == "" {
			outcomes[event.Test] = event.Action
		}
		output := outputs[event.Test] + event.Output
		outputs[event.Test] = output[max(0, len(output)-8<<10):]
	}
	return outcomes, outputs
}
