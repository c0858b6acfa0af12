package operations

import (
	"context"
	"strconv"
	"strings"

	"github.com/ikada-io/ikada/internal/admin"
)

// Brokers are the IDs of those that are registered, running or not.
var Brokers = Names{"broker", "broker", func(ctx context.Context, c *Cluster) ([]string, error) {
	status, err := c.Ikada.Status(ctx)
	return brokerIDs(status), err
}}

func brokerIDs(status admin.Status) (ids []string) {
	for _, broker := range status.Brokers {
		ids = append(ids, strconv.Itoa(int(broker.ID)))
	}
	return ids
}

// Registered finds a broker in a status. The error for a missing one lists those that there are.
func Registered(status admin.Status, id int32) (admin.Broker, error) {
	for _, broker := range status.Brokers {
		if broker.ID == id {
			return broker, nil
		}
	}
	return admin.Broker{}, NotFound("broker %d does not exist; the cluster has %s", id, strings.Join(brokerIDs(status), ", "))
}

// Fenced is the state of a broker that is not running.
const Fenced = "fenced"

// BrokerNames puts IDs into words, as in "broker 2" or "brokers 2, 3 and 4". There must be at least one.
func BrokerNames(ids []int32) string {
	var texts []string
	for _, id := range ids {
		texts = append(texts, strconv.Itoa(int(id)))
	}
	if len(texts) > 1 {
		return "brokers " + Enumerate(texts)
	}
	return "broker " + texts[0]
}

// NotAnswering says that one or more brokers do not answer.
func NotAnswering(ids []int32) string {
	if len(ids) == 1 {
		return BrokerNames(ids) + " does not answer"
	}
	return BrokerNames(ids) + " do not answer"
}
