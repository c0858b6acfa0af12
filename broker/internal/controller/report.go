package controller

import "github.com/ikada-io/ikada/metadata"

// Report is a request by a broker about a list of things.
type Report[T any] struct {
	From  BrokerIDAndEpoch `cbor:"1,keyasint"`
	Items []T              `cbor:"2,keyasint,omitempty"`
}

// perItem makes a decision out of one that yields at most one record for an item. Of items with
// the same key only the first counts, so that all can be judged against one Image.
func perItem[T any, K comparable](key func(T) K, judge func(*Draft, int32, T) metadata.Record) func(*Draft, Report[T]) (None, error) {
	return func(d *Draft, request Report[T]) (None, error) {
		if err := d.requireCurrent(request.From); err != nil {
			return None{}, err
		}
		var records []metadata.Record
		seen := make(map[K]bool, len(request.Items))
		for _, item := range request.Items {
			if seen[key(item)] {
				continue
			}
			seen[key(item)] = true
			if record := judge(d, request.From.Broker, item); record != (metadata.Record{}) {
				records = append(records, record)
			}
		}
		d.write(records...)
		return None{}, nil
	}
}

func itself[T any](value T) T { return value }

func (Report[T]) isReport() {}
