package records

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/cmd/ikada/internal/arguments"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/records"
)

type consumeFlags struct {
	from, until, group             string
	key, grep                      string
	keySeparator, template, null   string
	last, count                    uint64
	follow, committed, uncommitted bool
	partitions                     []int32
	format, keyEncoding            *output.Choice
}

func (f *consumeFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.from, "from", "start", "the `POSITION` to start at; end implies --follow")
	cmd.Flags().StringVar(&f.until, "until", "", "the `POSITION` to stop before; with --follow it may be yet to come")
	cmd.Flags().Uint64Var(&f.last, "last", 0, "start `N` offsets before the end of each partition, or before --until")
	cmd.Flags().BoolVarP(&f.follow, "follow", "f", false, "wait for new records until interrupted")
	cmd.Flags().BoolVar(&f.committed, "read-committed", true, "leave out aborted transactions, and end before the first open one")
	cmd.Flags().BoolVar(&f.uncommitted, "read-uncommitted", false, "print the records of aborted and open transactions too")
	cmd.Flags().Uint64VarP(&f.count, "count", "n", 0, "stop after printing `N` records")
	cmd.Flags().Int32SliceVarP(&f.partitions, "partition", "p", nil, "read only these `PARTITIONS` of each topic")
	cmd.Flags().StringVarP(&f.group, "group", "g", "", "read as a member of `GROUP`")
	cmd.Flags().StringVarP(&f.key, "key", "k", "", "print only the records with exactly this `KEY`")
	f.keyEncoding = output.AddChoice(cmd, "key-encoding", "", "how --key is written", "text", "hex", "base64")
	cmd.Flags().StringVar(&f.grep, "grep", "", "print only the records with `TEXT` in the key, the value or a header, in any letter case; it is no pattern")
	cmd.Flags().StringVarP(&f.keySeparator, "key-separator", "K", "", "print the key and `TEXT` before each value; \\t is a tab")
	cmd.Flags().StringVar(&f.template, "format", "", "print each record by this `TEMPLATE`")
	cmd.Flags().StringVar(&f.null, "null", "", "print `TEXT` for a null key or value, as in a tombstone")
	f.format = output.AddChoice(cmd, "output", "o", "format of the records", "text", "json")
	arguments.AllowBlank(cmd, "key-separator")
	for _, rivals := range [][]string{{"read-committed", "read-uncommitted"}, {"from", "last"}, {"group", "partition"}, {"format", "key-separator"}} {
		cmd.MarkFlagsMutuallyExclusive(rivals...)
	}
}

// reader checks all that needs no cluster.
func (f *consumeFlags) reader(cmd *cobra.Command) (*reader, error) {
	i, intervalErr := f.interval(cmd, time.Now())
	matcher, matcherErr := f.matcher(cmd)
	printer, printerErr := f.printer(cmd)
	if !cmd.Flags().Changed("count") {
		f.count = math.MaxUint64
	}
	return &reader{
		interval: i, group: f.group, matcher: matcher, remaining: f.count, printer: printer, warnings: cmd.ErrOrStderr(),
		topics: kadm.TopicDetails{}, corrupt: newCorruptPartitions(), storageErrors: map[operations.Partition]int64{},
	}, errors.Join(intervalErr, matcherErr, printerErr)
}

func (f *consumeFlags) interval(cmd *cobra.Command, now time.Time) (i interval, err error) {
	i = interval{until: operations.End, committed: f.committed && !f.uncommitted}
	if cmd.Flags().Changed("last") {
		i.last = new(int64(min(f.last, math.MaxInt64)))
	}
	if i.from, err = operations.ParsePosition(f.from, now); err != nil {
		return i, fmt.Errorf("--from %w", err)
	}
	if i.follow = f.follow || i.from == operations.End; f.until == "" {
		return i, nil
	}
	if i.until, err = operations.ParsePosition(f.until, now); err != nil {
		return i, fmt.Errorf("--until %w", err)
	}
	fromOffset, fromIsOffset := i.from.AsOffset()
	fromTime, fromIsTime := i.from.AsMillis()
	untilOffset, untilIsOffset := i.until.AsOffset()
	untilTime, untilIsTime := i.until.AsMillis()
	// An offset past the end is allowed, so a timestamp in its place would stop nothing.
	if at := time.UnixMilli(untilOffset).UTC(); untilIsOffset && at.Year() > 2001 && at.Year() < 2100 {
		output.Report(cmd.ErrOrStderr(), fmt.Errorf("--until %s is taken as an offset; if it is a timestamp, write %s", f.until, at.Format(time.RFC3339Nano)))
	}
	switch {
	case i.until == operations.End && i.follow:
		return i, errors.New("--until end leaves nothing to follow")
	case i.until == operations.Position{}, fromIsOffset && untilIsOffset && untilOffset <= fromOffset, fromIsTime && untilIsTime && untilTime <= fromTime:
		return i, fmt.Errorf("--until %s is not after --from %s, so nothing would be read", f.until, f.from)
	case untilIsTime && untilTime <= now.UnixMilli():
		i.follow = false
	}
	return i, nil
}

func (f *consumeFlags) matcher(cmd *cobra.Command) (_ *records.Matcher, err error) {
	var key []byte
	switch {
	case f.group != "" && f.key+f.grep != "":
		return nil, errors.New("--key and --grep cannot go with --group, which would commit the records that they pass over")
	case f.key != "":
		key, err = records.ParseKey(f.key, f.keyEncoding.String())
	case cmd.Flags().Changed("key-encoding"):
		err = errors.New("--key-encoding needs --key; to print keys in hex, give --format '%k{hex} %v'")
	}
	return records.NewMatcher(key, f.grep), err
}

func (f *consumeFlags) printer(cmd *cobra.Command) (_ *recordPrinter, err error) {
	var t template
	switch json := f.format.String() == "json"; {
	case json && f.keySeparator != "":
		return nil, errors.New("--key-separator is for text; JSON always has the key")
	case json && f.template+f.null != "":
		return nil, errors.New("--format and --null are for text, and cannot go with -o json")
	case f.template != "":
		if t, err = parseTemplate(f.template); err != nil {
			return nil, fmt.Errorf("--format %q: %w", f.template, err)
		}
	case !json:
		t = plainTemplate(separator(f.keySeparator))
	}
	if f.null == "" {
		return newRecordPrinter(cmd.OutOrStdout(), t, nil), nil
	}
	return newRecordPrinter(cmd.OutOrStdout(), t, &f.null), nil
}
