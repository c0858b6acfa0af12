package api

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// This file serves the BROKER_LOGGER resource (KIP-412). It is the only one that is not stored in the
// metadata, so a client must ask the broker itself.

func (h *configHandler) describeLoggers(broker string) (entries []config.Entry, err error) {
	if err := h.checkIsSelf(broker); err != nil {
		return nil, err
	}
	levels := h.logLevels.Describe()
	for _, logger := range slices.Sorted(maps.Keys(levels)) {
		entries = append(entries, config.Entry{Name: logger, Value: levels[logger], Source: kmsg.ConfigSourceDynamicBrokerLoggerConfig})
	}
	return entries, nil
}

func (h *configHandler) alterLoggers(ctx context.Context, c *caller, requested kmsg.IncrementalAlterConfigsRequestResource, validateOnly bool) error {
	edits, err := editsOf(requested)
	if err != nil {
		return err
	}
	if err := h.checkIsSelf(requested.ResourceName); err != nil {
		return err
	}
	changes := map[string]*string{}
	for _, edit := range edits {
		switch edit.Op {
		case kmsg.IncrementalAlterConfigOpSet:
			changes[edit.Key] = &edit.Value
		case kmsg.IncrementalAlterConfigOpDelete:
			changes[edit.Key] = nil
		default:
			return kafkaerr.New(kerr.InvalidRequest, "the level of a logger can only be set or deleted")
		}
	}
	if err := h.logLevels.Change(changes, true); err != nil || validateOnly {
		return err
	}
	event, levels := audit.Event{Resource: audit.Resource{Type: audit.Logger, Name: requested.ResourceName}, Effect: audit.Altered}, h.logLevels.Describe()
	for _, logger := range slices.Sorted(maps.Keys(changes)) {
		event.Changes = append(event.Changes, audit.Change{Name: logger, Old: new(levels[logger]), New: changes[logger]})
	}
	if err := c.beginChanges(ctx, audit.Changes, event); err != nil {
		return err
	}
	return h.logLevels.Change(changes, false, c.logFields()...)
}
