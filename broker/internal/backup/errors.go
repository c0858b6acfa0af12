package backup

import (
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// firstOf names some of a list's items, for a message.
func firstOf(items []string) string {
	const shown = 10
	text := strings.Join(items[:min(len(items), shown)], ", ")
	if len(items) > shown {
		text += fmt.Sprintf(" and %d more", len(items)-shown)
	}
	return text
}

// refusal is an error for the operator, which trying again does not end.
func refusal(format string, args ...any) error {
	return kafkaerr.New(kerr.InvalidRequest, format, args...)
}

// forClient gives an error of a store a code, with which its text reaches the client.
func forClient(err error) error {
	if _, coded := errors.AsType[*kafkaerr.Error](err); coded || err == nil {
		return err
	}
	return kafkaerr.New(kerr.KafkaStorageError, "%v", err)
}
