package api

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/metadata"
)

func TestEveryAPIHasAnAuditClass(t *testing.T) {
	require.ElementsMatch(t, slices.Collect(maps.Keys(Versions())), slices.Collect(maps.Keys(auditedAPIs)), "list each API in auditedAPIs")
	changing := regexp.MustCompile(`^(Incremental|Offset)?(Alter|Create|Delete|Elect|Expire|Remove|Renew|Unregister|Update|Write)|RaftVoter`)
	for key, class := range auditedAPIs {
		assert.Equal(t, changing.MatchString(key.Name()), class == changesState, key.Name())
	}
}

func TestEveryAdminOperationHasAnAuditClass(t *testing.T) {
	paths, err := filepath.Glob("../../../internal/admin/*.go")
	require.NoError(t, err)
	var declared []admin.Operation
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.ValueSpec); ok && len(spec.Values) == 1 {
				if kind, ok := spec.Type.(*ast.Ident); ok && kind.Name == "Operation" {
					name, err := strconv.Unquote(spec.Values[0].(*ast.BasicLit).Value)
					require.NoError(t, err)
					declared = append(declared, admin.Operation(name))
				}
			}
		}
	}
	require.ElementsMatch(t, declared, slices.Collect(maps.Keys(auditedOperations)), "list each operation in auditedOperations")
}

func TestAnOperationIsRecordedAsItsOwnDecoderReadsIt(t *testing.T) {
	for body, topic := range map[string]string{
		`{"topic":"orders","partition":3,"acceptLoss":true,"resume":7}`:      "orders",
		`{"topic":"decoy","TOPIC":"orders","partition":3,"acceptloss":true}`: "orders",
		`{"topic":"orders","topic":null,"partition":3,"acceptLoss":true} {}`: "orders",
	} {
		event := auditedOperations[admin.OpRepair].describe([]byte(body))
		assert.Equal(t, audit.Resource{Type: audit.Topic, Name: topic}, event.Resource, body)
		assert.Equal(t, []string{"partition=3", "acceptLoss=true"}, event.FirstDetails(9), body)
	}
	assert.Equal(t, audit.Event{Resource: audit.Resource{Type: audit.Cluster}}, operationAudit{}.describe([]byte(`{"password":"x","-":"y"}`)))
}

func TestAStoresURLIsNotRecordedWithKeysInIt(t *testing.T) {
	for url, recorded := range map[string]string{
		"s3://backups/prod":                      "s3://backups/prod",
		"s3://id:key@backups/prod":               audit.Hidden,
		"https://store/backups?X-Amz-Signature=": audit.Hidden,
	} {
		assert.Equal(t, recorded, recordedFirst(audit.Backup, "url").describe([]byte(`{"url":"`+url+`"}`)).Name)
	}
}

func TestResultsNameTheirResources(t *testing.T) {
	failed := kerr.InvalidRequest.Code
	for _, c := range []struct {
		request  kmsg.Request
		response kmsg.Response
		want     []string
	}{
		{&kmsg.DeleteTopicsRequest{}, &kmsg.DeleteTopicsResponse{Topics: []kmsg.DeleteTopicsResponseTopic{{Topic: new("a")}, {ErrorCode: failed}}}, []string{"topic:a 0", "cluster 42"}},
		{&kmsg.UnregisterBrokerRequest{BrokerID: 3}, &kmsg.UnregisterBrokerResponse{ErrorCode: failed}, []string{"broker:3 42"}},
		{&kmsg.OffsetDeleteRequest{Group: "g"}, &kmsg.OffsetDeleteResponse{Topics: []kmsg.OffsetDeleteResponseTopic{
			{Topic: "a", Partitions: []kmsg.OffsetDeleteResponseTopicPartition{{}, {ErrorCode: failed}}},
		}}, []string{"group:g 0", "group:g 42"}},
		{&kmsg.AlterConfigsRequest{}, &kmsg.AlterConfigsResponse{Resources: []kmsg.AlterConfigsResponseResource{
			{ResourceType: kmsg.ConfigResourceTypeBrokerLogger, ResourceName: "1"}, {ResourceType: kmsg.ConfigResourceTypeBroker, ErrorCode: failed},
		}}, []string{"logger:1 0", "cluster 42"}},
	} {
		var got []string
		for resource, code := range resultsOf(c.request, c.response) {
			got = append(got, resource.String()+" "+strconv.Itoa(int(code)))
		}
		assert.Equal(t, c.want, got)
	}
}

func TestOutcomeOfSeveralResults(t *testing.T) {
	for want, codes := range map[string][]int16{
		audit.Succeeded: {0, 0}, audit.Partial: {kerr.OffsetOutOfRange.Code, 0},
		audit.Failed: {kerr.NonEmptyGroup.Code}, audit.Unknown: {kerr.OffsetOutOfRange.Code, kerr.RequestTimedOut.Code},
	} {
		var sum tally
		for _, code := range codes {
			sum.add(code)
		}
		outcome, _ := sum.outcome()
		assert.Equal(t, want, outcome)
	}
}

func TestOnlyAConsumersProgressGoesUnrecorded(t *testing.T) {
	at := func(partition int32, offset int64) group.Offsets {
		return group.Offsets{metadata.TopicIDPartition{Partition: partition}: offset}
	}
	var history commitHistory
	assert.False(t, history.isProgress("g", at(0, 5)), "the first commit")
	history.add("g", at(0, 5))
	assert.True(t, history.isProgress("g", at(0, 5)))
	assert.True(t, history.isProgress("g", at(0, 9)))
	assert.False(t, history.isProgress("g", at(0, 4)), "a rewind")
	assert.False(t, history.isProgress("g", at(1, 9)), "another partition")
	assert.False(t, history.isProgress("h", at(0, 9)), "another group")
	history.inspected = true
	assert.False(t, history.isProgress("g", at(0, 9)), "a tool that has looked at the groups")
}
