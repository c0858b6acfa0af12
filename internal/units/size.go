// Package units reads sizes, rates and durations as people type them, and writes them so that they read back exactly.
// It refuses whatever has two common readings, because a wrong guess about a retention deletes records.
package units

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// amountForm is a whole number, an optional fraction and an optional unit.
var amountForm = regexp.MustCompile(`^(\d{1,30})(?:\.(\d{1,30}))? *([A-Za-z]*)$`)

type unit struct {
	name string
	size int64
}

// sizeUnits is in descending order.
var sizeUnits = []unit{
	{"EiB", 1 << 60}, {"EB", 1e18}, {"PiB", 1 << 50}, {"PB", 1e15}, {"TiB", 1 << 40}, {"TB", 1e12},
	{"GiB", 1 << 30}, {"GB", 1e9}, {"MiB", 1 << 20}, {"MB", 1e6}, {"KiB", 1 << 10}, {"kB", 1e3}, {"B", 1},
}

var (
	errNoSize = errors.New("it must be a size, such as 1048576, 500 MB or 1.5 GiB")
	errNoRate = errors.New("it must be bytes per second, such as 50000000, 50MB or 1.5GiB, or none")
)

// ParseSize returns the bytes of a number with an optional unit. A fraction of a byte is dropped.
func ParseSize(text string) (int64, error) {
	text = strings.TrimSpace(text)
	// Java's and Docker's options take 1G for 1 GiB, and Kubernetes takes it for 1 GB.
	if parts := amountForm.FindStringSubmatch(text); parts != nil && len(parts[3]) == 1 && strings.ContainsAny(parts[3], "kKmMgGtTpP") {
		return 0, fmt.Errorf("%s may mean a power of 1000 or of 1024; write %[2]sB or %[2]siB", parts[3], strings.ToUpper(parts[3]))
	}
	return parseBytes(text, errNoSize)
}

// ParseRate returns the bytes per second of a size with an optional "/s". It returns 0 for "none" and for "0".
func ParseRate(text string) (int64, error) {
	text = strings.TrimSpace(strings.TrimSuffix(strings.TrimSuffix(strings.TrimSpace(text), "/s"), "/S"))
	if strings.EqualFold(text, "none") || text == "0" {
		return 0, nil
	}
	rate, err := parseBytes(text, errNoRate)
	if err == nil && rate == 0 {
		return 0, errNoRate
	}
	return rate, err
}

func parseBytes(text string, malformed error) (int64, error) {
	parts := amountForm.FindStringSubmatch(text)
	if parts == nil {
		return 0, malformed
	}
	whole, fraction, name := parts[1], parts[2], parts[3]
	if strings.Contains(name, "b") {
		return 0, fmt.Errorf("%s may mean bits; give bytes with a capital B, of which 12.5MB is 100 megabits", name)
	}
	if err := CheckPoint(whole, fraction, name); err != nil {
		return 0, err
	}
	if fraction != "" && (name == "" || name == "B") {
		return 0, errors.New("a number of bytes has no fraction; add a unit, as in 1.5MB")
	}
	for _, u := range sizeUnits {
		if strings.EqualFold(strings.TrimSuffix(u.name, "B"), strings.TrimSuffix(name, "B")) {
			if bytes := multiply(whole, fraction, u.size); bytes.IsInt64() {
				return bytes.Int64(), nil
			}
		}
	}
	return 0, malformed
}

// CheckPoint refuses a number such as 1.500, which is one and a half in some countries and fifteen hundred in others.
func CheckPoint(whole, fraction, unit string) error {
	if len(fraction) == 3 && len(whole) <= 3 && whole[0] != '0' {
		return fmt.Errorf("the point may separate thousands or decimals; write %[1]s%[2]s%[3]s or %[1]s.%[2]s0%[3]s", whole, fraction, unit)
	}
	return nil
}

// multiply returns a decimal number times a factor, rounded down.
func multiply(whole, fraction string, factor int64) *big.Int {
	digits, _ := new(big.Int).SetString(whole+fraction, 10)
	scale := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(len(fraction))), nil)
	return digits.Quo(digits.Mul(digits, big.NewInt(factor)), scale)
}

// FormatSize writes bytes in the largest unit in which they are a number with at most one decimal.
func FormatSize(bytes int64) string {
	for _, u := range sizeUnits {
		// A number of five digits is no easier to read than one in the next unit, or than the bytes themselves.
		if whole, tenths := bytes/u.size, uint64(bytes%u.size)*10; whole > 0 && whole < 10_000 && tenths%uint64(u.size) == 0 {
			return strings.TrimSuffix(fmt.Sprintf("%d.%d", whole, tenths/uint64(u.size)), ".0") + " " + u.name
		}
	}
	return strconv.FormatInt(bytes, 10) + " B"
}
