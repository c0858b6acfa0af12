package api

import (
	"maps"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// checkCallerStaysAdmitted refuses a change of brokers' settings after which one of them would no longer accept any
// connection from the caller's address, since the caller could not undo it. It takes the other brokers' files to be
// like this one's. A change that is invalid for another reason is left to the controller, which names that reason.
func (h *configHandler) checkCallerStaysAdmitted(c *caller, change decide.ConfigChange) error {
	if c.inTunnel {
		return nil
	}
	image, address, cluster := h.image(), c.Host, metadata.Resource{Kind: metadata.BrokerResource}
	edited := editedOverrides(image.Overrides(change.Resource), change)
	if _, invalid := config.CheckBroker(edited, change.Resource == cluster); invalid != nil {
		return nil //nolint:nilerr // The controller refuses it.
	}
	admits := func(defaults, own map[string]string) bool {
		return h.settings().WithDynamic(defaults, own).MaxConnectionsFrom(address) > 0
	}
	for broker := range image.Brokers() {
		resource := metadata.Resource{Kind: metadata.BrokerResource, Name: strconv.Itoa(int(broker.ID))}
		defaults, own := image.Overrides(cluster), image.Overrides(resource)
		newDefaults, newOwn := defaults, own
		switch change.Resource {
		case cluster:
			newDefaults = edited
		case resource:
			newOwn = edited
		default:
			continue
		}
		if !admits(newDefaults, newOwn) && admits(defaults, own) {
			return kafkaerr.New(kerr.InvalidRequest, "broker %d would accept no connection from your own address, %s, so you could not undo the change; "+
				"give that address a limit above 0 in max.connections.per.ip.overrides, or make the change from an address that has one", broker.ID, address)
		}
	}
	return nil
}

// editedOverrides applies the edits that set or delete a value. The limits on connections allow no other kind.
func editedOverrides(overrides map[string]string, change decide.ConfigChange) map[string]string {
	edited := map[string]string{}
	if !change.Replace {
		maps.Copy(edited, overrides)
	}
	for _, edit := range change.Edits {
		switch edit.Op {
		case kmsg.IncrementalAlterConfigOpSet:
			edited[edit.Key] = edit.Value
		case kmsg.IncrementalAlterConfigOpDelete:
			delete(edited, edit.Key)
		}
	}
	return edited
}
