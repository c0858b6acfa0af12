package controller

import "github.com/ikada-io/ikada/metadata"

// report is a request by a broker about a list of things.
type report[T any] struct {
	From  process `cbor:"1,keyasint"`
	Items []T     `cbor:"2,keyasint,omitempty"`
}

// perItem makes a decision out of one that yields at most one record for an item. Of items with
// the same key only the first counts, so that all can be judged against one Image.
func perItem[T any, K comparable](key func(T) K, judge func(*draft, int32, T) metadata.Record) func(*draft, report[T]) (none, error) {
	return func(d *draft, request report[T]) (none, error) {
		if err := d.requireCurrent(request.From); err != nil {
			return none{}, err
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
		return none{}, nil
	}
}

func itself[T any](value T) T { return value }

func (report[T]) isReport() {}
