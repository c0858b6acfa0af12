package nemesis

import (
	"fmt"
	"slices"
	"strings"
)

// Limits say why a run cannot have certain faults. A nil error means that it can.
type Limits struct {
	// Disks is why the brokers have no disks of their own.
	Disks error
	// SlowLinks is why links cannot be slowed down.
	SlowLinks error
	// Outages is why the brokers might not survive a power cut of several.
	Outages error
}

// against returns the reason why a fault is impossible, or nil.
func (l Limits) against(f fault) error {
	switch {
	case f.needs == ownDisks && l.Disks != nil:
		return l.Disks
	case f.needs == slowLinks:
		return l.SlowLinks
	case f.outage:
		return l.Outages
	default:
		return nil
	}
}

// All returns every fault that is possible, with imitated power cuts only in place of real ones. The notes say what
// is missing, and why.
func (l Limits) All() (names, notes []string) {
	var reasons []string
	missing := map[string][]string{}
	for _, f := range catalogue {
		if err := l.against(f); err != nil {
			reasons, missing[err.Error()] = append(reasons, err.Error()), append(missing[err.Error()], f.name)
		} else if !f.imitation || l.Disks != nil {
			names = append(names, f.name)
		}
	}
	slices.Sort(reasons)
	for _, reason := range slices.Compact(reasons) {
		notes = append(notes, fmt.Sprintf("this run has no %s: %s", strings.Join(missing[reason], ", "), reason))
	}
	if l.Disks != nil {
		notes = append(notes, "power cuts are only imitated on the files")
	}
	return names, notes
}

// Allow fails if one of the named faults is impossible.
func (l Limits) Allow(names []string) error {
	for _, f := range catalogue {
		if err := l.against(f); err != nil && slices.Contains(names, f.name) {
			return fmt.Errorf("the fault %s is not possible: %w", f.name, err)
		}
	}
	return nil
}
