// Package records reads and writes the records of a topic. It has their JSON form, the search in them, the
// pages that merge a topic's partitions by time, and the producer.
package records

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
)

// JSON is a record that has been read. Its field names are promises to scripts.
type JSON struct {
	Topic       string `json:"topic"`
	Partition   int32  `json:"partition"`
	Offset      int64  `json:"offset"`
	TimestampMs int64  `json:"timestamp_ms"`
	Pair
	Headers []Pair `json:"headers"`
}

// Pair is the key and the value of a record or a header.
type Pair struct {
	Key           *string `json:"key"`
	KeyEncoding   string  `json:"key_encoding,omitempty" enum:"base64" doc:"Present if the key is not UTF-8."`
	Value         *string `json:"value"`
	ValueEncoding string  `json:"value_encoding,omitempty" enum:"base64" doc:"Present if the value is not UTF-8."`
}

const base64Encoding = "base64"

// ToJSON returns the form of a record that FromJSON reads back without loss.
func ToJSON(record *kgo.Record) JSON {
	line := JSON{
		Topic: record.Topic, Partition: record.Partition, Offset: record.Offset, TimestampMs: record.Timestamp.UnixMilli(),
		Pair: encodePair(record.Key, record.Value), Headers: make([]Pair, len(record.Headers)),
	}
	for i, header := range record.Headers {
		line.Headers[i] = encodePair([]byte(header.Key), header.Value)
	}
	return line
}

func encodePair(key, value []byte) (pair Pair) {
	pair.Key, pair.KeyEncoding = encodeBytes(key)
	pair.Value, pair.ValueEncoding = encodeBytes(value)
	return pair
}

func encodeBytes(data []byte) (text *string, encoding string) {
	switch {
	case data == nil:
		return nil, ""
	case utf8.Valid(data):
		return new(string(data)), ""
	}
	return new(base64.StdEncoding.EncodeToString(data)), base64Encoding
}

// Input is a record to write. Every JSON is also an Input.
type Input struct {
	Topic       string `json:"topic,omitempty" doc:"Ignored, so that a record that was read can be written as it is."`
	Offset      int64  `json:"offset,omitempty" doc:"Ignored, like topic."`
	Partition   *int32 `json:"partition,omitempty" doc:"Without it, the record goes where Kafka's Java client would send its key."`
	TimestampMs *int64 `json:"timestamp_ms,omitempty" doc:"Without it, the time of writing."`
	InputPair
	Headers []InputPair `json:"headers,omitempty"`
}

// InputPair is the key and the value of a record or a header to write.
type InputPair struct {
	Key           json.RawMessage `json:"key,omitempty" doc:"Like value. A header must have one."`
	KeyEncoding   string          `json:"key_encoding,omitempty" enum:"base64"`
	Value         json.RawMessage `json:"value" doc:"A string is written as its text, and null as null. Any other JSON is written as it is, without the spaces between its parts."`
	ValueEncoding string          `json:"value_encoding,omitempty" enum:"base64"`
}

// FromJSON reads one Input, and returns its record.
func FromJSON(text []byte) (*kgo.Record, error) {
	var input Input
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&input); err != nil {
		return nil, fmt.Errorf(`it is no record such as {"key":"k","value":"v"}: %w`, explainJSON(err))
	}
	if len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0 {
		return nil, errors.New("there is more text after the record; give one record per line")
	}
	return input.Record()
}

// explainJSON rewords the decoder's errors, which name Go's types.
func explainJSON(err error) error {
	mismatch, found := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("it ends too early; give each record on one line, as jq -c does")
	case !found:
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	case mismatch.Field == "":
		return fmt.Errorf("it is a JSON %s; give one object per line", mismatch.Value)
	case mismatch.Field == "headers":
		return errors.New(`"headers" must be an array such as [{"key":"k","value":"v"}]`)
	}
	return fmt.Errorf("%q cannot be this %s", mismatch.Field[strings.LastIndex(mismatch.Field, ".")+1:], mismatch.Value)
}

// Record leaves the topic and the offset to the producer. Its partition is AnyPartition unless the input names one.
func (in Input) Record() (record *kgo.Record, err error) {
	if in.Value == nil {
		return nil, errors.New(`it has no "value"; use null for a tombstone`)
	}
	record = &kgo.Record{Partition: AnyPartition}
	if in.Partition != nil {
		record.Partition = *in.Partition
	}
	if in.TimestampMs != nil {
		record.Timestamp = time.UnixMilli(*in.TimestampMs)
	}
	if record.Key, record.Value, err = in.decode(); err != nil {
		return nil, err
	}
	for _, header := range in.Headers {
		key, value, err := header.decode()
		if err != nil {
			return nil, err
		}
		if key == nil {
			return nil, errors.New("a header has no key")
		}
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: string(key), Value: value})
	}
	return record, nil
}

func (p InputPair) decode() (key, value []byte, err error) {
	key, keyErr := decodeBytes(p.Key, p.KeyEncoding)
	value, valueErr := decodeBytes(p.Value, p.ValueEncoding)
	return key, value, errors.Join(keyErr, valueErr)
}

func decodeBytes(raw json.RawMessage, encoding string) ([]byte, error) {
	switch {
	case encoding != "" && encoding != base64Encoding:
		return nil, fmt.Errorf("the encoding %q must be %q or absent", encoding, base64Encoding)
	case !utf8.Valid(raw): // The decoder would replace the bytes in silence.
		return nil, errors.New("it is not UTF-8; give binary data in base64")
	case len(raw) == 0 || string(raw) == "null":
		return nil, nil
	case raw[0] != '"' && encoding != "":
		return nil, errors.New("a key or value in base64 must be a string")
	case raw[0] != '"': // Decoding it would round large numbers, and reorder or drop keys.
		var compact bytes.Buffer
		err := json.Compact(&compact, raw)
		return compact.Bytes(), err
	}
	var text string
	if err := json.Unmarshal(raw, &text); err != nil {
		return nil, err
	}
	if encoding == base64Encoding {
		return base64.StdEncoding.DecodeString(text)
	}
	return []byte(text), nil
}
