package decide

import "github.com/ikada-io/ikada/metadata"

// Report is a request that a broker makes on its own behalf about a list of partitions or topics.
type Report[T any] struct {
	From  BrokerIDAndEpoch `cbor:"1,keyasint"`
	Items []T              `cbor:"2,keyasint,omitempty"`
}

// decideEach writes the record, if any, that decideOne returns for each item of a report. Only the
// first of several items with the same key counts, so that all can be decided against one Image.
func decideEach[T any, K comparable](d *Draft, report Report[T], key func(T) K, decideOne func(*Draft, int32, T) metadata.Record) error {
	if err := d.requireCurrent(report.From); err != nil {
		return err
	}
	var records []metadata.Record
	seen := make(map[K]bool, len(report.Items))
	for _, item := range report.Items {
		if seen[key(item)] {
			continue
		}
		seen[key(item)] = true
		if record := decideOne(d, report.From.Broker, item); record != (metadata.Record{}) {
			records = append(records, record)
		}
	}
	d.write(records...)
	return nil
}

func itself[T any](value T) T { return value }
