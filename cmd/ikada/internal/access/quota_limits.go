package access

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
)

// limitValue is a flag's limit, which is 0 for none.
type limitValue interface {
	pflag.Value
	number() float64
}

// errZeroLimit refuses a limit that reads as "nothing may pass", but would remove the limit.
var errZeroLimit = errors.New("a quota cannot be 0; none removes the limit, and 'ikada acl deny' stops a client")

// byteLimit is a limit in bytes per second.
type byteLimit struct{ output.Rate }

func (l *byteLimit) number() float64 { return float64(l.Rate) }

func (l *byteLimit) Set(text string) error {
	if strings.HasPrefix(strings.TrimSpace(text)+"/", "0/") {
		return errZeroLimit
	}
	return l.Rate.Set(text)
}

// numberLimit is a limit that is a plain number, which its unit may follow.
type numberLimit struct {
	value      float64
	kind, unit string
}

var (
	decimalForm   = regexp.MustCompile(`^\d+(\.\d+)?$`)
	thousandsForm = regexp.MustCompile(`^[1-9]\d{0,2}\.\d{3}$`)
)

func (l *numberLimit) number() float64 { return l.value }
func (l *numberLimit) String() string  { return strconv.FormatFloat(l.value, 'f', -1, 64) }
func (l *numberLimit) Type() string    { return l.kind }

func (l *numberLimit) Set(text string) (err error) {
	switch text = strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(text), l.unit)); {
	case strings.EqualFold(text, "none"):
		l.value = 0
		return nil
	case !decimalForm.MatchString(text):
		return fmt.Errorf("it must be a number, such as 50%s, or none", l.unit)
	case thousandsForm.MatchString(text):
		return fmt.Errorf("the point may separate thousands or decimals; write %s or %s0", strings.ReplaceAll(text, ".", ""), text)
	}
	if l.value, err = strconv.ParseFloat(text, 64); err == nil && l.value == 0 {
		return errZeroLimit
	}
	return err
}

// limitFlags are the flags that set the limits of a quota.
type limitFlags []struct {
	flag, key string
	value     limitValue
	usage     string
}

func addLimitFlags(cmd *cobra.Command) limitFlags {
	limits := limitFlags{
		{"produce", admin.ProduceRate, new(byteLimit), "the maximum bytes per second to produce, such as 10MB, or none"},
		{"fetch", admin.FetchRate, new(byteLimit), "the maximum bytes per second to fetch"},
		{"request", admin.RequestPercentage, &numberLimit{kind: "percent", unit: "%"}, "the maximum time spent on requests, where 100% is one core"},
		{"mutations", admin.MutationRate, &numberLimit{kind: "number", unit: "/s"}, "the maximum partitions to create or delete per second"},
		{"connections", admin.ConnectionRate, &numberLimit{kind: "number", unit: "/s"}, "the maximum new connections per second of an address"},
	}
	for _, limit := range limits {
		cmd.Flags().Var(limit.value, limit.flag, limit.usage)
		cmd.Flag(limit.flag).DefValue = ""
	}
	return limits
}

// read returns the changes that the flags ask for, of which there must be one.
func (f limitFlags) read(cmd *cobra.Command, whose entity) (ops []kmsg.AlterClientQuotasRequestEntryOp, err error) {
	for _, limit := range f {
		switch {
		case !cmd.Flags().Changed(limit.flag):
		case whose.isAddress() && limit.key != admin.ConnectionRate:
			return nil, fmt.Errorf("an address has only --connections; --%s is for a user or a client ID", limit.flag)
		case !whose.isAddress() && limit.key == admin.ConnectionRate:
			return nil, errors.New("--connections is for an address, which --ip or --default-ip names")
		default:
			ops = append(ops, setRate(limit.key, limit.value.number()))
		}
	}
	if ops == nil {
		return nil, errors.New("give a rate with --produce, --fetch, --request, --mutations or --connections")
	}
	return ops, nil
}
