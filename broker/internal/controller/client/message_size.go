package client

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// A small Kafka request can expand into a very large request to the controller, or a very large answer.
// This file keeps both within a frame.

const (
	// maxNameBytes limits the topic names in a request that repeats one for each partition. It allows for
	// every partition of the largest cluster, with the longest valid names.
	maxNameBytes = frame.MaxBytes / 2
	// maxErrorMessageBytes limits the error messages in one answer.
	maxErrorMessageBytes = 8 << 20
	// maxResultBytes leaves room in a frame for the rest of the Response.
	maxResultBytes = frame.MaxBytes - 1<<10
)

// checkNameBytes fails if the topic names of a request's items exceed maxNameBytes.
func checkNameBytes[Item any](items []Item, name func(Item) string) error {
	size := 0
	for _, item := range items {
		if size += len(name(item)); size > maxNameBytes {
			return kafkaerr.New(kerr.PolicyViolation, "the request's topic names, counted once for each partition, exceed %d MiB", maxNameBytes>>20)
		}
	}
	return nil
}

// encodeResult returns a decision's result as the body of a Response. It fails if that could not be sent,
// so that the decision is discarded and the client learns why.
func encodeResult[Result any](result *Result) ([]byte, error) {
	shortenErrorMessages(*result)
	body, err := frame.Marshal(0, asStruct(result))
	if len(body) > maxResultBytes {
		return nil, kafkaerr.New(kerr.PolicyViolation, "the answer to this request would be too large to send; split the request")
	}
	return body, err
}

// shortenErrorMessages keeps the first maxErrorMessageBytes of the messages in a result that has an error
// for each item. Each later error gets the name of its code as its message.
func shortenErrorMessages(result any) {
	size := 0
	shorten := func(refusal *kafkaerr.Error) *kafkaerr.Error {
		if refusal == nil || refusal.Code == 0 {
			return refusal
		}
		if size += len(refusal.Message); size <= maxErrorMessageBytes {
			return refusal
		}
		return &kafkaerr.Error{Code: refusal.Code, Message: kerr.TypedErrorForCode(refusal.Code).Message}
	}
	switch items := result.(type) {
	case []*kafkaerr.Error:
		for i := range items {
			items[i] = shorten(items[i])
		}
	case []decide.TopicResult:
		for i := range items {
			items[i].Refusal = shorten(items[i].Refusal)
		}
	case []decide.PlannedPartitions:
		for i := range items {
			items[i].Refusal = shorten(items[i].Refusal)
		}
	}
}
