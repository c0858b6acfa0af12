package tools

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
)

// addKeyProperties adds --property. The function that it returns gives what separates a key from its value, or nil
// unless the property called enable is true.
func addKeyProperties(cmd *cobra.Command, enable string) func() ([]byte, error) {
	pairs := cmd.Flags().StringArray("property", nil, enable+"=true or key.separator=`TEXT`")
	return func() ([]byte, error) {
		properties, err := parsePairs("property", *pairs)
		separator, enabled := "\t", false
		for key, value := range properties {
			switch key {
			case enable:
				enabled = strings.EqualFold(*value, "true")
			case "key.separator":
				separator = cmp.Or(*value, separator)
			default:
				return nil, fmt.Errorf("this image's %s has only the properties %s and key.separator, and not %q", cmd.Name(), enable, key)
			}
		}
		if !enabled {
			return nil, err
		}
		return []byte(separator), err
	}
}

func addTopic(cmd *cobra.Command) *string {
	topic := cmd.Flags().String("topic", "", "the topic's `NAME`")
	cobra.CheckErr(cmd.MarkFlagRequired("topic"))
	return topic
}

func producer() *cobra.Command {
	cmd, connect := newTool("kafka-console-producer", "ikada produce")
	topic, keys := addTopic(cmd), addKeyProperties(cmd, "parse.key")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		separator, err := keys()
		if err != nil {
			return err
		}
		return connect(func(_ context.Context, c *client.Client) error {
			writer, err := c.Another(kgo.DefaultProduceTopic(*topic), kgo.AllowAutoTopicCreation(), kgo.RecordDeliveryTimeout(c.Timeout))
			if err != nil {
				return err
			}
			defer writer.Close()
			return produceLines(cmd.Context(), writer, cmd.InOrStdin(), separator)
		})
	}
	return cmd
}

func produceLines(ctx context.Context, writer *kgo.Client, input io.Reader, separator []byte) error {
	const longestLine = 1 << 20
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	lines := bufio.NewScanner(input)
	lines.Buffer(nil, longestLine)
	for number := 1; ctx.Err() == nil && lines.Scan(); number++ {
		record, found := kgo.SliceRecord(bytes.Clone(lines.Bytes())), true
		if separator != nil {
			record.Key, record.Value, found = bytes.Cut(record.Value, separator)
		}
		if !found {
			return errors.Join(fmt.Errorf("line %d has no %q after its key", number, separator), writer.Flush(ctx))
		}
		writer.Produce(ctx, record, func(_ *kgo.Record, err error) {
			if err != nil {
				fail(fmt.Errorf("cannot write line %d: %w", number, err))
			}
		})
	}
	flushed := writer.Flush(ctx)
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a line may have up to %d bytes; 'ikada produce' takes longer ones", longestLine)
	}
	return cmp.Or(context.Cause(ctx), flushed, lines.Err())
}

func consumer() *cobra.Command {
	cmd, connect := newTool("kafka-console-consumer", "ikada consume")
	topic, keys := addTopic(cmd), addKeyProperties(cmd, "print.key")
	fromStart := cmd.Flags().Bool("from-beginning", false, "start at the first record, unless the group has an offset")
	group := cmd.Flags().String("group", "", "read as a member of `GROUP`")
	limit := cmd.Flags().Int("max-messages", -1, "stop after this many records")
	idle := cmd.Flags().Int32("timeout-ms", -1, "stop when no record has come for this long")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		separator, err := keys()
		if err != nil {
			return err
		}
		options := []kgo.Opt{kgo.ConsumeTopics(*topic), kgo.AllowAutoTopicCreation()}
		if !*fromStart {
			options = append(options, kgo.ConsumeStartOffset(kgo.NewOffset().AtEnd()))
		}
		if *group != "" {
			options = append(options, kgo.ConsumerGroup(*group))
		}
		return connect(func(_ context.Context, c *client.Client) error {
			reader, err := c.Another(options...)
			if err != nil {
				return err
			}
			defer reader.Close()
			ctx, release := client.UntilSignal(cmd.Context())
			defer release()
			err = printRecords(ctx, reader, cmd.OutOrStdout(), separator, *limit, time.Duration(*idle)*time.Millisecond)
			if err != nil || *group == "" {
				return err
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), c.Timeout)
			defer cancel()
			return reader.CommitUncommittedOffsets(ctx)
		})
	}
	return cmd
}

// printRecords has no limit if left is negative, and waits for ever if idle is.
func printRecords(ctx context.Context, reader *kgo.Client, out io.Writer, separator []byte, left int, idle time.Duration) error {
	for left != 0 {
		polling, cancel := ctx, func() {}
		if idle >= 0 {
			polling, cancel = context.WithTimeout(ctx, idle)
		}
		fetches := reader.PollRecords(polling, left)
		ended := polling.Err() != nil
		cancel()
		for record := range fetches.RecordsAll() {
			line := orNull(record.Value)
			if separator != nil {
				line = orNull(record.Key) + string(separator) + line
			}
			if _, err := fmt.Fprintln(out, line); err != nil {
				return err
			}
			left--
		}
		if ended {
			return nil
		}
		if err := fetches.Err(); err != nil {
			return err
		}
	}
	return nil
}

func orNull(data []byte) string {
	if data == nil {
		return "null"
	}
	return string(data)
}
