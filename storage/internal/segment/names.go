package segment

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// The suffixes of a segment's files. All but the last are Kafka's.
const (
	LogSuffix       = ".log"
	IndexSuffix     = ".index"
	TimeIndexSuffix = ".timeindex"
	TxnIndexSuffix  = ".txnindex"
	ProducersSuffix = ".producers"
)

const baseDigits = 20

var dataSuffixes = [...]string{LogSuffix, IndexSuffix, TimeIndexSuffix}

// Name returns the name of one of a segment's files.
func Name(base int64, suffix string) string { return fmt.Sprintf("%0*d%s", baseDigits, base, suffix) }

// ParseName undoes Name.
func ParseName(name string) (base int64, suffix string, ok bool) {
	if len(name) <= baseDigits {
		return 0, "", false
	}
	base, err := strconv.ParseInt(name[:baseDigits], 10, 64)
	return base, name[baseDigits:], err == nil && base >= 0
}

// IsKafkaSuffix reports whether suffix is that of a segment's file in one of Kafka's formats.
func IsKafkaSuffix(suffix string) bool {
	return slices.Contains(dataSuffixes[:], suffix) || suffix == TxnIndexSuffix
}

// IsCleanedSuffix reports whether suffix is that of a file of one of Ikada's cleaned segments. Kafka's
// also end in .cleaned, but have no number before that.
func IsCleanedSuffix(suffix string) bool {
	rewrites, err := strconv.ParseInt(strings.TrimPrefix(filepath.Ext(strings.TrimSuffix(suffix, CleanedExtension)), "."), 10, 64)
	target, isCleaned := strings.CutSuffix(suffix, CleanedSuffix(rewrites))
	return err == nil && isCleaned && IsKafkaSuffix(target)
}

// CorruptSuffix returns the suffix of a file that keeps bytes which a repair has given up. It includes
// the Info.Rewrites of their segment, so that no later repair overwrites the file.
func CorruptSuffix(rewrites int64) string { return fmt.Sprintf(".%d.corrupt", rewrites) }

// IsCorruptSuffix reports whether suffix is a CorruptSuffix.
func IsCorruptSuffix(suffix string) bool {
	var rewrites int64
	_, err := fmt.Sscanf(suffix, ".%d.corrupt", &rewrites)
	return err == nil && suffix == CorruptSuffix(rewrites)
}

// CleanedExtension ends the names of the files that compaction has not yet renamed into place.
const CleanedExtension = ".cleaned"

// CleanedSuffix returns what is added to the file names of a cleaned segment. It includes
// Info.Rewrites, so that a checkpoint identifies the files of the compaction that it committed.
func CleanedSuffix(rewrites int64) string { return fmt.Sprintf(".%d%s", rewrites, CleanedExtension) }
