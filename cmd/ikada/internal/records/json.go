// Package records has `ikada produce` and `ikada consume`, which share a JSON form of a record.
package records

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
)

const jsonForm = `JSON: one object per line, {topic, partition, offset, timestamp_ms, key, value,
headers}; headers is an array of {key, value}. A key or value is a string or null. One
that is not UTF-8 is in base64, and has key_encoding or value_encoding set to "base64"
beside it.`

// JSONRecord is one line of JSON. Its field names are promises to scripts.
type JSONRecord struct {
	Topic       string `json:"topic"`
	Partition   *int32 `json:"partition"`
	Offset      int64  `json:"offset"`
	TimestampMs *int64 `json:"timestamp_ms"`
	jsonPair
	Headers []jsonPair `json:"headers"`
}

// jsonPair is the key and value of a record or a header.
type jsonPair struct {
	Key           *string `json:"key"`
	KeyEncoding   string  `json:"key_encoding,omitempty"`
	Value         *string `json:"value"`
	ValueEncoding string  `json:"value_encoding,omitempty"`
}

const base64Encoding = "base64"

func encodeBytes(data []byte) (text *string, encoding string) {
	switch {
	case data == nil:
		return nil, ""
	case utf8.Valid(data):
		return new(string(data)), ""
	}
	return new(base64.StdEncoding.EncodeToString(data)), base64Encoding
}

func decodeBytes(text *string, encoding string) ([]byte, error) {
	switch {
	case encoding != "" && encoding != base64Encoding:
		return nil, fmt.Errorf("the encoding %q must be %q or absent", encoding, base64Encoding)
	case text == nil:
		return nil, nil
	case encoding == base64Encoding:
		return base64.StdEncoding.DecodeString(*text)
	}
	return []byte(*text), nil
}

func encodePair(key, value []byte) (pair jsonPair) {
	pair.Key, pair.KeyEncoding = encodeBytes(key)
	pair.Value, pair.ValueEncoding = encodeBytes(value)
	return pair
}

func (p jsonPair) decode() (key, value []byte, err error) {
	key, keyErr := decodeBytes(p.Key, p.KeyEncoding)
	value, valueErr := decodeBytes(p.Value, p.ValueEncoding)
	return key, value, errors.Join(keyErr, valueErr)
}

// ToJSON is how `ikada consume` prints a record.
func ToJSON(record *kgo.Record) JSONRecord {
	line := JSONRecord{
		Topic: record.Topic, Partition: &record.Partition, Offset: record.Offset, TimestampMs: new(record.Timestamp.UnixMilli()),
		jsonPair: encodePair(record.Key, record.Value), Headers: make([]jsonPair, len(record.Headers)),
	}
	for i, header := range record.Headers {
		line.Headers[i] = encodePair([]byte(header.Key), header.Value)
	}
	return line
}

// fromJSON leaves the topic and the offset to the producer.
func fromJSON(text []byte) (*kgo.Record, error) {
	line, err := decodeLine(text)
	if err != nil {
		return nil, err
	}
	record := &kgo.Record{Partition: anyPartition}
	if line.Partition != nil {
		record.Partition = *line.Partition
	}
	if line.TimestampMs != nil {
		record.Timestamp = time.UnixMilli(*line.TimestampMs)
	}
	if record.Key, record.Value, err = line.decode(); err != nil {
		return nil, err
	}
	for _, header := range line.Headers {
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

func decodeLine(text []byte) (JSONRecord, error) {
	if !utf8.Valid(text) { // the decoder would replace the bytes in silence
		return JSONRecord{}, errors.New("it is not UTF-8; give binary data in base64")
	}
	// No JSON string decodes to this, so a missing value is told from a null, which is a tombstone.
	const absent = "\xff"
	line := JSONRecord{jsonPair: jsonPair{Value: new(absent)}}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&line); err != nil {
		return line, fmt.Errorf(`it is no record such as {"key":"k","value":"v"}: %w`, err)
	}
	if len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0 {
		return line, errors.New("there is more text after the record; give one record per line")
	}
	if line.Value != nil && *line.Value == absent {
		return line, errors.New(`it has no "value"; use null for a tombstone`)
	}
	return line, nil
}
