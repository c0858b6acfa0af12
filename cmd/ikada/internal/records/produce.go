package records

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/cmd/ikada/internal/arguments"
	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/operations"
)

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

type produceFlags struct {
	key, keySeparator          string
	headers                    []string
	tombstones, printOffsets   bool
	partition                  int32
	input, compression, format *output.Choice
}

// Produce is `ikada produce`.
func Produce() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "produce TOPIC",
		Short: "Write the lines of standard input to a topic",
		Long: `Write each line of standard input as a record, and exit with status 0 once every
in-sync replica has them all. The topic must exist. A record may be as large as the
topic's max.message.bytes, or 1 MiB for a user who may not see the topic's settings. The
first bad line ends the run, after the lines before it are written.

The input must be UTF-8 text with no NUL. Line ends (LF or CRLF) and a byte order mark
that begins a line are not part of a record. Exact or binary bytes need --input json,
which reads what 'ikada consume -o json' writes. Only value is required there.
Partitions and timestamps are kept; topics and offsets are ignored. A key or value may also
be an object, an array or a number there, and is then stored as that JSON without its spaces.

--print-offsets prints where each acknowledged record is, in the order of the input. With -o json,
which implies it, each line is {line, topic, partition, offset}.

` + jsonForm,
		Example: `  echo hello | ikada produce greetings
  ikada produce logs --compression zstd --header host=web1 < app.log
  echo '{"key":"ann","value":{"total":42}}' | ikada produce orders --input json --print-offsets

  # Set the key ann, and delete the key bob
  printf 'ann:42\nbob:\n' | ikada produce accounts --key-separator : --tombstones

  # Copy a topic's committed records
  ikada consume orders -o json | ikada produce orders-copy --input json`,
		Args: cobra.ExactArgs(1),
	}
	var f produceFlags
	cluster := client.AddFlags(cmd)
	cmd.ValidArgsFunction = cluster.Complete(operations.Topics)
	cmd.Flags().StringVarP(&f.key, "key", "k", "", "the `KEY` of every record that has none")
	cmd.Flags().StringVarP(&f.keySeparator, "key-separator", "K", "", "split each line into key and value at the first `TEXT`; \\t is a tab")
	cmd.Flags().StringArrayVarP(&f.headers, "header", "H", nil, "add the header `KEY=VALUE` to every record; may be repeated")
	cmd.Flags().BoolVar(&f.tombstones, "tombstones", false, "write an empty value as null")
	cmd.Flags().Int32VarP(&f.partition, "partition", "p", 0, "write to this `PARTITION`; -1 goes by key, even for JSON that names one")
	f.input = output.AddChoice(cmd, "input", "i", "format of the lines", "text", "json")
	f.compression = output.AddChoice(cmd, "compression", "z", "codec", "none", "gzip", "snappy", "lz4", "zstd")
	cmd.Flags().BoolVar(&f.printOffsets, "print-offsets", false, "print the partition and the offset of each record once it is acknowledged")
	f.format = output.AddChoice(cmd, "output", "o", "format of the offsets", "text", "json")
	arguments.AllowEmpty(cmd, "key")
	arguments.AllowBlank(cmd, "key-separator")
	cmd.MarkFlagsMutuallyExclusive("key", "key-separator")
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		parser, err := f.parser(cmd)
		if err != nil {
			return err
		}
		s, err := newSender(ctx, c, args[0], parser, codecs[f.compression.String()])
		if err != nil {
			return err
		}
		defer s.producer.Close()
		if f.printOffsets || cmd.Flags().Changed("output") {
			s.receipts = newReceipts(cmd.OutOrStdout(), f.format.String() == "json")
		}
		return s.send(cmd.Context(), cmd.InOrStdin())
	})
	return cmd
}

func (f *produceFlags) parser(cmd *cobra.Command) (*lineParser, error) {
	p := &lineParser{json: f.input.String() == "json", keySeparator: separator(f.keySeparator), tombstones: f.tombstones}
	if p.json && (f.tombstones || f.keySeparator != "") {
		return nil, errors.New("--key-separator and --tombstones are for text; JSON has its own key and null")
	}
	if cmd.Flags().Changed("key") {
		p.key = []byte(f.key)
	}
	if cmd.Flags().Changed("partition") {
		p.partition = &f.partition
	}
	var err error
	p.headers, err = parseHeaders(f.headers)
	return p, err
}
