package api

import "github.com/ikada-io/ikada/internal/kafkaerr"

// itemError is the error of one item of a request that the controller has answered item by item, or
// that has failed as a whole.
func itemError(itemErrors []*kafkaerr.Error, failure error, item int) error {
	if failure != nil || itemErrors[item] == nil {
		return failure
	}
	return itemErrors[item]
}
