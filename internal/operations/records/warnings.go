package records

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// These bound the partitions that get a warning of their own for one reason, and those that one warning lists.
const maxOwnWarnings, maxListed = 3, 20

// stoppedAt is the failure of a partition that can be read up to an offset.
type stoppedAt struct {
	offset int64
	cause  error
}

func (s stoppedAt) Error() string { return s.cause.Error() }
func (s stoppedAt) Unwrap() error { return s.cause }

var (
	errOpenTransaction = errors.New("an open transaction hides later records")
	errDeleted         = errors.New("records were deleted before they were read")
)

// warnings says what the page lacks. Partitions with the same trouble share a warning.
func (r *reader) warnings() (warnings []error) {
	var causes []error
	affected := map[string][]*partition{}
	note := func(p *partition, cause error) {
		if affected[cause.Error()] == nil {
			causes = append(causes, cause)
		}
		affected[cause.Error()] = append(affected[cause.Error()], p)
	}
	for _, p := range r.partitions {
		if p.failure != nil {
			note(p, p.failure)
		}
		if p.deleted > 0 {
			note(p, errDeleted)
		}
		// An open transaction matters only to a page that touches it.
		if p.located && p.end < p.highWatermark && max(p.first, r.nextPlace(p).at) >= p.end {
			note(p, errOpenTransaction)
		}
	}
	for _, cause := range causes {
		partitions := affected[cause.Error()]
		_, hasOffset := errors.AsType[stoppedAt](cause)
		isFailure := !errors.Is(cause, errOpenTransaction) && !errors.Is(cause, errDeleted)
		for own := 0; (hasOffset || !isFailure) && own < maxOwnWarnings && len(partitions) > 0; own++ {
			warnings, partitions = append(warnings, r.ownWarning(partitions[0], cause)), partitions[1:]
		}
		switch {
		case len(partitions) == 0:
		case isFailure:
			warnings = append(warnings, fmt.Errorf("%s cannot be read: %w", listed(partitions), cause))
		default:
			warnings = append(warnings, fmt.Errorf("%w in %s too", cause, listed(partitions)))
		}
	}
	if r.overQuota != nil {
		warnings = append(warnings, r.overQuota)
	}
	return warnings
}

func (r *reader) ownWarning(p *partition, cause error) error {
	stopped, hasOffset := errors.AsType[stoppedAt](p.failure)
	switch {
	case errors.Is(cause, errOpenTransaction):
		return fmt.Errorf("partition %d has an open transaction at offset %d, which hides the %d offset(s) from there on until it ends", p.index, p.end, p.highWatermark-p.end)
	case errors.Is(cause, errDeleted):
		return fmt.Errorf("offsets %d to %d of partition %d were deleted before they were read", p.start-p.deleted, p.start-1, p.index)
	case !hasOffset:
		return fmt.Errorf("partition %d cannot be read: %w", p.index, cause)
	case errors.Is(cause, kerr.CorruptMessage):
		return admin.CorruptError(r.name, p.index, stopped.offset)
	case r.backward:
		return fmt.Errorf("partition %d cannot be read before offset %d: %w", p.index, p.at, cause)
	}
	return fmt.Errorf("partition %d cannot be read from offset %d on: %w", p.index, stopped.offset, cause)
}

// listed names one or more partitions.
func listed(partitions []*partition) string {
	var numbers []string
	for _, p := range partitions[:min(len(partitions), maxListed)] {
		numbers = append(numbers, strconv.Itoa(int(p.index)))
	}
	if more := len(partitions) - maxListed; more > 0 {
		numbers = append(numbers, fmt.Sprint(more, " more"))
	}
	if len(numbers) == 1 {
		return "partition " + numbers[0]
	}
	return "partitions " + operations.Enumerate(numbers)
}
