package records

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/batch"
)

func TestABatchIsSentAgainOnlyIfItCannotHaveBeenAppended(t *testing.T) {
	refuse := func(code *kerr.Error, logStart int64) *kmsg.ProduceResponseTopicPartition {
		return &kmsg.ProduceResponseTopicPartition{ErrorCode: code.Code, LogStartOffset: logStart}
	}
	type answers = []*kmsg.ProduceResponseTopicPartition
	accept, tooLarge := &kmsg.ProduceResponseTopicPartition{BaseOffset: 5}, refuse(kerr.MessageTooLarge, 0)
	for name, test := range map[string]struct {
		answers answers // A nil is a response that is lost.
		want    string
	}{
		"another broker leads":        {answers{refuse(kerr.NotLeaderForPartition, -1), accept}, "[3 3] [written written written]"},
		"the leader changes too late": {answers{refuse(kerr.NotLeaderForPartition, 0)}, "[3] [unknown unknown unknown]"},
		"the followers are too slow":  {answers{refuse(kerr.RequestTimedOut, 0)}, "[3] [unknown unknown unknown]"},
		"too few replicas":            {answers{refuse(kerr.NotEnoughReplicas, 0)}, "[3] [not-written not-written not-written]"},
		"one record is too large":     {answers{tooLarge, accept, tooLarge}, "[3 1 1] [written not-written not-written]"},
		"a response is lost":          {answers{tooLarge, accept, nil}, "[3 1 1] [written unknown not-written]"},
	} {
		f := newFakeTopic(1)
		var sent []int32
		f.produce = func(_ int32, records batch.Batch) (kmsg.ProduceResponseTopicPartition, error) {
			if sent = append(sent, records.Count()); len(sent) > len(test.answers) || test.answers[len(sent)-1] == nil {
				return kmsg.ProduceResponseTopicPartition{}, errors.New("lost")
			}
			return *test.answers[len(sent)-1], nil
		}
		one := Input{InputPair: InputPair{Value: []byte(`"v"`)}}
		receipts, err := write(t.Context(), f.topic(), []Input{one, one, one}, func() (topic, error) { return f.topic(), nil })
		require.NoError(t, err)
		var outcomes []string
		for _, receipt := range receipts {
			outcomes = append(outcomes, receipt.Outcome)
			assert.Equal(t, receipt.Outcome == Written, receipt.Err == nil && receipt.Offset != nil, name)
		}
		assert.Equal(t, test.want, fmt.Sprint(sent, outcomes), name)
	}
}
