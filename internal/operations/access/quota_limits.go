package access

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/units"
)

// Limits holds the limits of a quota in human units. In a change, an empty one stays as it is, and "none" removes it.
type Limits struct {
	Produce     string `json:"produce,omitempty" doc:"Bytes per second, such as 10 MB/s."`
	Fetch       string `json:"fetch,omitempty" doc:"Bytes per second."`
	Request     string `json:"request,omitempty" doc:"The time spent on requests, where 100% is one core."`
	Mutations   string `json:"mutations,omitempty" doc:"Partitions created or deleted per second."`
	Connections string `json:"connections,omitempty" doc:"New connections per second. Only an address has this limit, and it has no other."`
}

// QuotaChange is a checked change of one entity's limits.
type QuotaChange struct {
	entity Entity
	ops    []kmsg.AlterClientQuotasRequestEntryOp
}

// Change checks the limits for an entity. There must be at least one.
func (l Limits) Change(e Entity, spell Spelling) (QuotaChange, error) {
	change := QuotaChange{entity: e}
	for _, limit := range []struct{ field, key, text, unit string }{
		{"produce", admin.ProduceRate, l.Produce, ""}, {"fetch", admin.FetchRate, l.Fetch, ""}, {"request", admin.RequestPercentage, l.Request, "%"},
		{"mutations", admin.MutationRate, l.Mutations, "/s"}, {"connections", admin.ConnectionRate, l.Connections, "/s"},
	} {
		value, err := parseLimit(limit.text, limit.unit)
		switch {
		case limit.text == "":
		case err != nil:
			return change, operations.Invalid("%s cannot be %.100q: %s", spell(limit.field), limit.text, err)
		case e.isAddress() && limit.key != admin.ConnectionRate:
			return change, operations.Invalid("an address has only %s; %s is for a user or a client ID", spell("connections"), spell(limit.field))
		case !e.isAddress() && limit.key == admin.ConnectionRate:
			return change, operations.Invalid("%s is for an address, which %s or %s names", spell("connections"), spell("ip"), spell("default_ip"))
		default:
			change.ops = append(change.ops, kmsg.AlterClientQuotasRequestEntryOp{Key: limit.key, Value: value, Remove: value == 0})
		}
	}
	if change.ops == nil {
		return change, operations.Invalid("give a rate with %s, %s, %s, %s or %s",
			spell("produce"), spell("fetch"), spell("request"), spell("mutations"), spell("connections"))
	}
	if ip := e[0].Name; e.isAddress() && ip != nil && net.ParseIP(strings.Trim(*ip, "[]")).IsUnspecified() && !change.ops[0].Remove {
		return change, operations.Invalid("no client has the address %s, and it stands for no others here; write %s", *ip, spell("default_ip"))
	}
	return change, nil
}

// errZeroLimit refuses a limit that reads as "nothing may pass", but would remove the limit.
var errZeroLimit = errors.New("a quota cannot be 0; none removes the limit, and an ACL that denies stops a client")

var decimalForm = regexp.MustCompile(`^(\d+)(?:\.(\d+))?$`)

// parseLimit reads a number that its unit may follow, or bytes per second if the unit is empty. It returns 0 for none.
func parseLimit(text, unit string) (value float64, err error) {
	text = strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(text), unit))
	switch parts := decimalForm.FindStringSubmatch(text); {
	case strings.EqualFold(text, "none"):
		return 0, nil
	case unit == "":
		var rate int64
		rate, err = units.ParseRate(text)
		value = float64(rate)
	case parts == nil:
		return 0, fmt.Errorf("it must be a number, such as 50%s, or none", unit)
	default:
		if err = units.CheckPoint(parts[1], parts[2], ""); err == nil {
			value, err = strconv.ParseFloat(text, 64)
		}
	}
	if err == nil && value == 0 {
		err = errZeroLimit
	}
	return value, err
}

// Limits returns the limits that are set, in a form from which Change gets the same values back.
func (q Quota) Limits() Limits {
	rate := func(bytes *int64) string {
		if bytes == nil {
			return ""
		}
		return units.FormatSize(*bytes) + "/s"
	}
	number := func(value *float64, unit string) string {
		if value == nil {
			return ""
		}
		text := strconv.FormatFloat(*value, 'f', -1, 64)
		if whole, fraction, _ := strings.Cut(text, "."); units.CheckPoint(whole, fraction, "") != nil {
			text += "0"
		}
		return text + unit
	}
	return Limits{rate(q.Produce), rate(q.Fetch), number(q.Request, "%"), number(q.Mutations, "/s"), number(q.Connections, "/s")}
}
