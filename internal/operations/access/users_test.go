package access

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/operations"
)

// kafkaUsers has each user's mechanisms. Like Apache Kafka, it refuses a request that changes a user twice.
type kafkaUsers map[string]map[int8]bool

func (k kafkaUsers) Request(_ context.Context, request kmsg.Request) (kmsg.Response, error) {
	alter, isAlter := request.(*kmsg.AlterUserSCRAMCredentialsRequest)
	if !isAlter {
		described := new(kmsg.DescribeUserSCRAMCredentialsResponse)
		for name, mechanisms := range k {
			result := kmsg.DescribeUserSCRAMCredentialsResponseResult{User: name}
			for mechanism := range mechanisms {
				result.CredentialInfos = append(result.CredentialInfos, kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{Mechanism: mechanism})
			}
			described.Results = append(described.Results, result)
		}
		return described, nil
	}
	changes := map[string][]func(){}
	for _, d := range alter.Deletions {
		changes[d.Name] = append(changes[d.Name], func() { delete(k[d.Name], d.Mechanism) })
	}
	for _, u := range alter.Upsertions {
		changes[u.Name] = append(changes[u.Name], func() { k[u.Name][u.Mechanism] = true })
	}
	response := new(kmsg.AlterUserSCRAMCredentialsResponse)
	for name, own := range changes {
		result := kmsg.AlterUserSCRAMCredentialsResponseResult{User: name}
		if len(own) > 1 {
			result.ErrorCode = kerr.DuplicateResource.Code
		} else {
			own[0]()
		}
		response.Results = append(response.Results, result)
	}
	return response, nil
}

func TestUsersOfApacheKafkaCanBeSetAndDeleted(t *testing.T) {
	users := kafkaUsers{"ann": {}, "bob": {1: true}}
	c := &operations.Cluster{AnyBroker: users}
	_, err := SetPassword(t.Context(), c, "ann", "a long secret", nil)
	require.NoError(t, err)
	require.Equal(t, map[int8]bool{1: true, 2: true}, users["ann"])
	require.NoError(t, DeleteUsers(t.Context(), c, "ann", "bob"))
	require.Equal(t, kafkaUsers{"ann": {}, "bob": {}}, users)
}
