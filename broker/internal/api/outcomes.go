package api

import "github.com/ikada-io/ikada/internal/kafkaerr"

// outcome is the error of one item of a request that the controller has answered item by item, or
// that has failed as a whole.
func outcome(refusals []*kafkaerr.Error, failure error, item int) error {
	if failure != nil || refusals[item] == nil {
		return failure
	}
	return refusals[item]
}
