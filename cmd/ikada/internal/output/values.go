package output

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Bytes is a number in JSON, and a size such as 1.5MiB in a table.
type Bytes int64

func (b Bytes) String() string {
	return strings.ReplaceAll(humanize.IBytes(uint64(max(b, 0))), " ", "")
}

// Time is the cell for milliseconds since 1970, in the local zone. It is empty for nil.
func Time(millis *int64) string {
	if millis == nil {
		return ""
	}
	return time.UnixMilli(*millis).Format(time.RFC3339)
}

// IDs is the cell for a list of brokers.
func IDs(ids []int32) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(ids), "[]"), " ", ",")
}

// FirstErrors joins a screenful of errors, and counts the rest.
func FirstErrors(errs []error) error {
	const shown = 20
	if len(errs) > shown {
		errs = append(errs[:shown:shown], fmt.Errorf("and %d more", len(errs)-shown))
	}
	return errors.Join(errs...)
}

// Size is the cell for a number of bytes that may be unknown.
func Size(bytes *int64) string {
	if bytes == nil {
		return "unknown"
	}
	return Bytes(*bytes).String()
}
