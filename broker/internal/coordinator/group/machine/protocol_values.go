package machine

import "time"

// orNil converts the empty string to a null string in a Kafka message.
func orNil(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}

func millis(count int32) time.Duration { return time.Duration(count) * time.Millisecond }
